"""The second factor: its secrets, requiring it, and a lost phone."""

from base64 import urlsafe_b64encode
from typing import Any

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.forms import ActivateTOTPForm
from allauth.mfa.utils import encrypt, is_mfa_enabled
from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRefresh

from studies import audit
from studies.models import User
from studies.refusal import Refusal
from studies.sessions import end_sessions

_OPEN_BEFORE_SET_UP = {
    "mfa_activate_totp",
    "account_reauthenticate",
    "sign-in",
    "sign-out",
    "set-password",
    "health",
}


def _cipher() -> Fernet:
    return Fernet(urlsafe_b64encode(salted_hmac("totp secrets", "", algorithm="sha256").digest()))


class TotpAdapter(DefaultMFAAdapter):
    error_messages = DefaultMFAAdapter.error_messages | {
        "incorrect_code": "That code is wrong or already used. Try the next one.",
        "cannot_delete_authenticator": "This installation requires two-step sign-in.",
    }

    def encrypt(self, text: str) -> str:
        return _cipher().encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return _cipher().decrypt(encrypted_text).decode()
        except InvalidToken:
            raise ValidationError(
                "The server's secret key has changed. Ask its admin to reset your two-step sign-in."
            ) from None

    def can_delete_authenticator(self, authenticator: Authenticator) -> bool:
        return not settings.REQUIRE_TOTP


class SetUpForm(ActivateTOTPForm):
    def clean_code(self) -> str:
        """allauth spends a code only when an authenticator checks it, and there is none yet."""
        code: str = super().clean_code()
        data = {"secret": encrypt(self.secret)}
        unsaved = Authenticator(user=self.user, type=Authenticator.Type.TOTP, data=data)
        unsaved.wrap().validate_code(code)
        return code


class TotpRequired(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        if not (settings.REQUIRE_TOTP and request.user.is_authenticated):
            return None
        name = request.resolver_match and request.resolver_match.url_name
        if name in _OPEN_BEFORE_SET_UP or is_mfa_enabled(request.user, [Authenticator.Type.TOTP]):
            return None
        if request.path.startswith("/api/"):
            # On 401 the review page keeps its verdict and offers to sign in again.
            return JsonResponse({"detail": "Set up two-step sign-in first."}, status=401)
        if "HX-Request" in request.headers:
            return HttpResponseClientRefresh()
        return redirect("mfa_activate_totp")


@transaction.atomic
def reset_totp(*, user: User, by: User | None) -> None:
    """The lost phone may itself be signed in, so their sessions end too."""
    if not Authenticator.objects.filter(user=user).delete()[0]:
        raise Refusal(f"{user.username} has not set up two-step sign-in.")
    end_sessions(user)
    audit.log(None, "totp.reset", by=by, member=user.username)
