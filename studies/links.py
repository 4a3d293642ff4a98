"""Links that are handed to people."""

from typing import Any

from django.conf import settings
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db.models import F
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from studies import audit
from studies.models import Study, User


class _PasswordLinks(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        """A newer link ends it. So does joining a study, to which its maker may have no right."""
        studies = sorted(user.memberships.filter(active=True).values_list("study_id", flat=True))
        return f"{super()._make_hash_value(user, timestamp)}{studies}{user.password_links}"


password_links = _PasswordLinks()


def public_address(request: HttpRequest | None = None, *, port: int = settings.DEFAULT_PORT) -> str:
    """CHARTSIFT_URL comes first, since a proxy may drop the Host header or its port."""
    direct = f"{request.scheme}://{request.get_host()}" if request else f"http://127.0.0.1:{port}"
    return settings.PUBLIC_URL or direct


def password_link(*, study: Study | None, user: User, by: User | None) -> str:
    """The path of a page where the user chooses a password. It works once."""
    audit.log(study, "password_link.made", by=by, member=user.username)
    User.objects.filter(pk=user.pk).update(password_links=F("password_links") + 1)
    user.refresh_from_db(fields=["password_links"])
    uid = urlsafe_base64_encode(str(user.pk).encode())
    return reverse("set-password", args=[uid, password_links.make_token(user)])
