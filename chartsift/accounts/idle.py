"""Signing out a browser that nobody is using."""

from typing import Any

from django.conf import settings
from django.contrib.auth import logout
from django.http import HttpRequest
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

_ACTIVE_AT = "active_at"
# Pages make these requests by themselves, with nobody at the keyboard.
_POLLED = {"api-time", "api-next", "api-codebook"}
_POLLED_BY_HTMX = {"dashboard", "jobs"}
# Activity is saved this many times in the idle period, so that most verdicts write no session.
_SAVES_PER_PERIOD = 30


def note_activity(request: HttpRequest) -> None:
    request.session[_ACTIVE_AT] = timezone.now().timestamp()


def _is_poll(request: HttpRequest) -> bool:
    name = request.resolver_match and request.resolver_match.url_name
    return name in _POLLED or (name in _POLLED_BY_HTMX and "HX-Request" in request.headers)


class IdleSignOut(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *view: Any) -> None:
        if not request.user.is_authenticated:
            return
        idle = timezone.now().timestamp() - request.session.get(_ACTIVE_AT, 0)
        limit = settings.IDLE_MINUTES * 60
        if idle > limit:
            request.was_idle = True  # type: ignore[attr-defined]  # for the audit log
            logout(request)
        elif idle > limit / _SAVES_PER_PERIOD and not _is_poll(request):
            note_activity(request)
