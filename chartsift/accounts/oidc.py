"""OpenID Connect, into accounts that an admin has already made."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from allauth.account.utils import get_next_redirect_url
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialLogin
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from requests import HTTPError

from chartsift.accounts.bindings import bind, named_account
from studies import audit
from studies.links import public_address
from studies.models import User
from studies.refusal import Refusal

logger = logging.getLogger(__name__)

_FAILED = "Single sign-on did not work. Try again, or use your password."
_NO_ACCOUNT = "No account here belongs to that sign-in. Ask your study's admin to add you."
# The standard codes are all that is logged of a provider's answer, which may quote a secret.
_ERROR_CODE = re.compile(
    r"\b(invalid_(client|grant|request|scope)|unauthorized_client|access_denied|server_error"
    r"|unsupported_(grant|response)_type|temporarily_unavailable"
    r"|(interaction|login|consent|account_selection)_required)\b"
)


def _refuse(request: HttpRequest, step: str, why: str, account: User | None = None) -> NoReturn:
    """`why` goes into the log as it is, so it must hold no token, secret or claim."""
    logger.warning(f"Single sign-on failed at the {step} step: {why}")
    audit.log(None, "sign_in.failed", by=account, step="oidc")
    messages.error(request, _NO_ACCOUNT if step == "account" else _FAILED)
    raise ImmediateHttpResponse(redirect("sign-in"))


def _error_code(answer: str) -> str:
    found = _ERROR_CODE.search(answer)
    return found[0] if found else "no standard error code"


def _kind(error: BaseException) -> str:
    if isinstance(error, HTTPError) and error.response is not None:
        return f"HTTP {error.response.status_code}"
    if isinstance(error, OAuth2Error):  # which wraps PyJWT's error, or quotes the provider
        return _kind(error.__cause__) if error.__cause__ else _error_code(str(error))
    return type(error).__name__


class _Client(OpenIDConnectOAuth2Adapter):
    """Our side of the exchange. allauth reports every step's failure alike."""

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OAuth2Error, OSError, KeyError) as error:  # those of requests are OSErrors
            _refuse(self.request, name, _kind(error))

    def get_callback_url(self, request: HttpRequest, app: Any) -> str:
        return public_address(request) + reverse("openid_connect_callback")

    def get_client(self, *args: Any, **kwargs: Any) -> Any:
        with self.step("discovery"):
            return super().get_client(*args, **kwargs)

    def get_access_token_data(self, *args: Any, **kwargs: Any) -> Any:
        with self.step("token"):
            return super().get_access_token_data(*args, **kwargs)

    def complete_login(self, *args: Any, **kwargs: Any) -> Any:
        with self.step("userinfo"):
            return super().complete_login(*args, **kwargs)

    def _decode_id_token(self, *args: Any, **kwargs: Any) -> Any:
        with self.step("id_token"):
            return super()._decode_id_token(*args, **kwargs)


class OidcAdapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        identity = sociallogin.account
        # allauth checks the ID token's issuer and audience, but takes the subject from elsewhere.
        token = identity.extra_data.get("id_token", {})
        if token.get("sub") != identity.uid:
            _refuse(request, "id_token", "it is missing, or is for another subject")
        claims = token | identity.extra_data.get("userinfo", {})
        account = None
        try:
            account = sociallogin.user if sociallogin.is_existing else named_account(claims)
            if not account.is_active:
                raise Refusal("the account is inactive")
            if not sociallogin.is_existing:
                bind(identity, account)
        except Refusal as refusal:
            _refuse(request, "account", str(refusal), account)
        sociallogin.user = account

    def on_authentication_error(self, request: HttpRequest, provider: Any, **failure: Any) -> None:
        if error := failure["exception"]:
            _refuse(request, "callback", _kind(error))
        if "state" not in failure["extra_context"]:
            _refuse(request, "callback", "this browser did not start it, or took too long")
        _refuse(request, "authorization", _error_code(request.GET.get("error", "")))


@login_not_required
def start(request: HttpRequest) -> HttpResponse:
    """A link leads here, since the content security policy lets no form lead to another host."""
    if not settings.OIDC_URL:
        raise Http404
    provider = get_adapter().get_provider(request, settings.OIDC_PROVIDER)
    provider.oauth2_adapter_class = _Client
    response: HttpResponse = provider.redirect(request, "login", get_next_redirect_url(request))
    return response


@login_not_required
def callback(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_URL:
        raise Http404
    view = OAuth2CallbackView.adapter_view(_Client(request, settings.OIDC_PROVIDER))
    response: HttpResponse = view(request)
    return response
