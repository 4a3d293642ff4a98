"""Which account belongs to which subject at the single sign-on provider."""

from typing import Any

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.db import transaction

from studies import audit
from studies.locks import exclusive
from studies.models import User
from studies.refusal import Refusal
from studies.sessions import end_sessions
from studies.team import find_account


def named_account(claims: dict[str, Any]) -> User:
    name = claims.get(settings.OIDC_CLAIM)
    if not isinstance(name, str):
        raise Refusal("the provider sent no name in the claim that CHARTSIFT_OIDC_CLAIM chooses")
    if settings.OIDC_CLAIM == "email" and claims.get("email_verified") is not True:
        raise Refusal("the email is not verified")
    account = find_account(name)
    # Unicode folding must not let a look-alike name into someone else's account.
    if not (account and (name.isascii() or name == account.username)):
        raise Refusal("no account has that name")
    return account


def bind(identity: SocialAccount, account: User) -> None:
    if account.is_superuser:  # whose name may be someone else's at the provider
        raise Refusal("an admin of the installation signs in by password")
    with exclusive("oidc"), transaction.atomic():
        if SocialAccount.objects.filter(user=account, provider=identity.provider).exists():
            raise Refusal("the account is bound to another subject (see chartsift user reset-sso)")
        identity.user = account
        identity.save()
        audit.log(None, "oidc.bound", by=account)


@transaction.atomic
def reset_sso(*, user: User, by: User | None) -> None:
    """The old subject may have been someone else, so their sessions end too."""
    if not SocialAccount.objects.filter(user=user).delete()[0]:
        raise Refusal(f"{user.username} is not bound to a single sign-on identity.")
    end_sessions(user)
    audit.log(None, "oidc.reset", by=by, member=user.username)
