import json
import re
from collections.abc import Iterable
from typing import Any

from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from studies.batches import insert_rows
from studies.models import AuditEntry, Study, User
from studies.models.patient import ID_MARK, SHORTEST_MASKED_ID

_LONGEST_REASON = 500


def log(study: Study | None, action: str, *, by: User | None, **details: Any) -> None:
    """Call inside the transaction of the change that it records."""
    AuditEntry.objects.create(study=study, user=by, action=action, details=details)


def without_ids(study: Study, reason: str) -> str:
    """The log cannot be erased, and a reason is likely to name the patient who is about to be."""
    reason = reason[:_LONGEST_REASON]
    lower = reason.lower()
    ids = study.patients.values_list("external_id", flat=True)
    named = [each for each in ids if len(each) >= SHORTEST_MASKED_ID and each.lower() in lower]
    for each in sorted(named, key=len, reverse=True):
        reason = re.sub(rf"(?i)(?<!\d){re.escape(each)}(?!\d)", ID_MARK, reason)
    return reason


def log_view(study: Study, where: str, notes: Iterable[int], *, by: User) -> None:
    """Of patient text, by the keys of its notes. In every verdict, so it goes round the ORM."""
    if keys := sorted(set(notes)):
        now = connection.ops.adapt_datetimefield_value(timezone.now())
        row = study.pk, by.pk, now, "text.viewed", json.dumps({"where": where, "notes": keys})
        insert_rows(AuditEntry, ["study", "user", "at", "action", "details"], [row])


def entries_of(study: Study) -> QuerySet[AuditEntry]:
    """With what concerns the whole installation, or its own people, such as their signing in."""
    members = Q(id__in=study.memberships.values("user"))  # past and present
    people = dict(User.objects.filter(members | Q(is_superuser=True)).values_list("id", "username"))
    about_them = Q(details__member__in=list(people.values())) | ~Q(details__has_key="member")
    by_them = Q(user__in=study.memberships.values("user"))
    by_the_installation = Q(user=None) | Q(user__in=people)
    outside = Q(study=None) & (by_them | (by_the_installation & about_them))
    return AuditEntry.objects.filter(Q(study=study) | outside)
