import json
from collections.abc import Iterable
from typing import Any

from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from studies.batches import insert_rows
from studies.models import AuditEntry, Study, User


def log(study: Study | None, action: str, *, by: User | None, **details: Any) -> None:
    """Call inside the transaction of the change that it records."""
    AuditEntry.objects.create(study=study, user=by, action=action, details=details)


def log_view(study: Study, where: str, notes: Iterable[int], *, by: User) -> None:
    """Of patient text, by the keys of its notes. In every verdict, so it goes round the ORM."""
    if keys := sorted(set(notes)):
        now = connection.ops.adapt_datetimefield_value(timezone.now())
        row = study.pk, by.pk, now, "text.viewed", json.dumps({"where": where, "notes": keys})
        insert_rows(AuditEntry, ["study", "user", "at", "action", "details"], [row])


def entries_of(study: Study) -> QuerySet[AuditEntry]:
    """With what its members, past and present, did outside any study, such as signing in."""
    outside = Q(study=None, user__in=study.memberships.values("user"))
    return AuditEntry.objects.filter(Q(study=study) | outside)
