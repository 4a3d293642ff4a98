import time
from typing import Any

from allauth.account import app_settings
from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.authentication import get_authentication_records
from django.http import HttpRequest

_MISMATCH = "That name and password do not match. Your study's admin can reset it."


class AccountAdapter(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "username_password_mismatch": _MISMATCH,
        "too_many_login_attempts": "Too many wrong tries. Wait five minutes, then try again.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_reauthentication_required(self, **kwargs: Any) -> bool:
        """Not just after signing in, nor of someone who has neither a password nor a code here."""
        user = self.request.user
        steps = get_authentication_records(self.request, user)
        since = time.time() - app_settings.REAUTHENTICATION_TIMEOUT
        return (
            super().is_reauthentication_required(**kwargs)
            and bool(self.get_reauthentication_methods(user))
            and all(step["at"] < since for step in steps)
        )

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """Our pages show the state themselves, and a notice would move the passage down."""
