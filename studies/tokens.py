"""API tokens, stored as hashes."""

import hashlib
import secrets

from django.db import transaction
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from studies import audit
from studies.models import Token, User


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def issue_token(*, user: User, by: User | None) -> str:
    secret = secrets.token_hex(24)
    token = Token.objects.create(user=user, digest=_digest(secret))
    audit.log(None, "token.issued", by=by, member=user.username, token=token.pk)
    return secret


class HashedTokenAuthentication(TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, None]:
        try:
            return User.objects.get(tokens__digest=_digest(key), is_active=True), None
        except User.DoesNotExist:
            raise AuthenticationFailed("This token is not valid.") from None
