from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.utils import timezone

from studies.models import User


def end_sessions(user: User, *, keep: str | None = None) -> None:
    """Signs the user out of every browser. Sessions have no index by user, but few are live."""
    live = Session.objects.filter(expire_date__gt=timezone.now()).exclude(pk=keep)
    theirs = [each.pk for each in live if each.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=theirs).delete()
