"""OpenID Connect, into accounts that an admin has already made."""

from typing import Any, NoReturn

from allauth.account.utils import get_next_redirect_url
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialAccount, SocialLogin
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from requests import RequestException

from studies import audit
from studies.locks import exclusive
from studies.models import User
from studies.team import find_account

_FAILED = "Single sign-on did not work. Try again, or use your password."
_NO_ACCOUNT = "No account here belongs to that sign-in. Ask your study's admin to add you."


def _refuse(request: HttpRequest, words: str, account: User | None = None) -> NoReturn:
    audit.log(None, "sign_in.failed", by=account, step="oidc")
    messages.error(request, words)
    raise ImmediateHttpResponse(redirect("sign-in"))


def _named_account(claims: dict[str, Any]) -> User | None:
    name = claims.get(settings.OIDC_CLAIM)
    if not isinstance(name, str):
        return None
    if settings.OIDC_CLAIM == "email" and claims.get("email_verified") is not True:
        return None
    account = find_account(name)
    # Unicode folding must not let a look-alike name into someone else's account.
    return account if account and (name.isascii() or name == account.username) else None


def _bind(identity: SocialAccount, account: User) -> bool:
    """Never to an admin of the installation, whose name may be someone else's at the provider."""
    with exclusive("oidc"), transaction.atomic():
        taken = SocialAccount.objects.filter(user=account, provider=identity.provider).exists()
        if taken or account.is_superuser or not account.is_active:
            return False
        identity.user = account
        identity.save()
        audit.log(None, "oidc.bound", by=account)
    return True


class OidcAdapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        identity = sociallogin.account
        # allauth checks the ID token's issuer and audience, but takes the subject from elsewhere.
        token = identity.extra_data.get("id_token", {})
        if token.get("sub") != identity.uid:
            _refuse(request, _FAILED)
        if not sociallogin.is_existing:
            account = _named_account(token | identity.extra_data.get("userinfo", {}))
            if not (account and _bind(identity, account)):
                _refuse(request, _NO_ACCOUNT, account)
            sociallogin.user = account
        elif not sociallogin.user.is_active:
            _refuse(request, _NO_ACCOUNT, sociallogin.user)

    def on_authentication_error(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        _refuse(request, _FAILED)


@login_not_required
def start(request: HttpRequest) -> HttpResponse:
    """A link leads here, since the content security policy lets no form lead to another host."""
    if not settings.OIDC_URL:
        raise Http404
    provider = get_adapter().get_provider(request, settings.OIDC_PROVIDER)
    try:
        response: HttpResponse = provider.redirect(request, "login", get_next_redirect_url(request))
    except RequestException:
        _refuse(request, _FAILED)
    return response


@login_not_required
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    if not settings.OIDC_URL:
        raise Http404
    try:
        response: HttpResponse = views.callback(request, provider_id)
    except RequestException:
        _refuse(request, _FAILED)
    return response
