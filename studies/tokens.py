"""API tokens, stored as hashes."""

import hashlib
import secrets

from django.db import transaction
from django.db.models import QuerySet
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from studies import audit
from studies.models import Token, User
from studies.prepared import prepared


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def issue_token(*, user: User, name: str, by: User | None) -> str:
    secret = secrets.token_hex(24)
    token = Token.objects.create(user=user, name=name, digest=_digest(secret))
    audit.log(None, "token.issued", by=by, member=user.username, token=token.pk)
    return secret


@transaction.atomic
def revoke_tokens(*, tokens: QuerySet[Token], by: User | None) -> int:
    for token in tokens:
        audit.log(None, "token.revoked", by=by, member=token.user.username, token=token.pk)
    return tokens.delete()[0]


_holders = prepared(lambda digest: User.objects.filter(tokens__digest=digest, is_active=True))


class HashedTokenAuthentication(TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, None]:
        for user in _holders(_digest(key)):
            return user, None
        raise AuthenticationFailed("This token is not valid.")
