"""The tables of who did what."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from typing import Any

from django.db.models import Count, Q
from django.db.models.functions import TruncDate
from django.utils.dateparse import parse_date

from abstraction.models import Activity, Answer, Item, TimeEntry, Verdict
from abstraction.stopping import DISPUTED
from analysis.exports import columns as c
from analysis.exports.columns import Column, Sheet
from analysis.exports.details import with_details
from studies.audit import entries_of
from studies.details import EVENT_DATE
from studies.models import AuditEntry, Outcome, Study

AT = Column("at", "datetime", "When, in UTC")


def verdicts(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    sources = {
        "id": Column("verdict_id", "integer", "The verdict's number"),
        "item__chart__patient__external_id": c.PATIENT_ID,
        "outcome__key": c.OUTCOME,
        "item__note__external_id": c.NOTE_ID,
        "item__date": c.NOTE_DATE,
        "item__start": c.START,
        "item__end": c.END,
        "kind": Column(
            "kind", "text", "What kind of entry this is", True, tuple(Verdict.Kind.values)
        ),
        "answer": Column(
            "verdict",
            "text",
            "The answer; empty for an undo or a waiver",
            True,
            tuple(Answer.values),
        ),
        "user__username": c.USER,
        "at": AT,
        "seconds": Column("seconds", "number", "Active time on the passage, if read in a browser"),
        "protocol__version": c.VERSION,
        "replaces": Column("replaces", "integer", "The verdict that this one takes the place of"),
        "comment__text": Column("comment", "text", "The comment or reason given"),
        "item__chart__patient__code": c.PATIENT_CODE,
        "revealed_arm": Column("revealed_arm", "integer", "1 if the text was said to show the arm"),
    }
    more = [
        Column("counts", "integer", "1 if this is the passage's answer under today's protocol"),
        Column(
            "second_read",
            "text",
            "Why a colleague was to read it too",
            True,
            tuple(Verdict.SecondRead.values),
        ),
        Column("entered_date", "date", "The date entered for the event"),
    ]
    settling = Item.objects.filter(chart__outcome__in=chosen, flagged=True).exclude(answer=DISPUTED)
    counting = set(settling.values_list("verdict", flat=True))
    found = Verdict.objects.filter(outcome__in=chosen).order_by("id")
    rows = (
        (*row, int(revealed), int(row[0] in counting), second, _entered(values), row[0])
        for *row, revealed, second, values in found.values_list(
            *sources, "second_read", "details__values"
        ).iterator()
    )
    return with_details([*sources.values(), *more], chosen, rows)


def _entered(values: dict[str, Any] | None) -> date | None:
    return parse_date((values or {}).get(EVENT_DATE, ""))


def hours(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    columns = [
        c.USER,
        c.OUTCOME,
        Column("activity", "text", "What the time went on", True, tuple(Activity.values)),
        Column("date", "date", "The day of the work, in the server's time zone"),
        Column("seconds", "number", "Active time"),
        Column("hours", "number", "The same in hours"),
        Column("verdicts", "integer", "Answers given, less those withdrawn"),
    ]
    return Sheet(columns, _hours(chosen))


def _hours(chosen: Sequence[Outcome]) -> Iterator[tuple[Any, ...]]:
    who = ("user__username", "outcome__key")
    entries = TimeEntry.objects.filter(outcome__in=chosen)
    seconds = {row[:4]: row[4] for row in entries.values_list(*who, "activity", "day", "seconds")}
    answers = Verdict.objects.filter(outcome__in=chosen).exclude(
        Q(answer="") | Q(replaced_by__kind=Verdict.Kind.UNDO)
    )
    given: Counter[tuple[Any, ...]] = Counter()
    daily = answers.values_list(*who, "kind", TruncDate("at")).annotate(number=Count("id"))
    for user, key, kind, day, number in daily:
        activity = Activity.REVIEW if kind == Verdict.Kind.READ else Activity.ADJUDICATION
        given[user, key, activity.value, day] = number
    for group in sorted(seconds.keys() | given.keys()):
        spent = seconds.get(group, 0.0)
        yield *group, round(spent, 1), round(spent / 3600, 4), given[group]


def audit(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    columns = [
        AT,
        Column("user", "text", "The person's account name, (command line) or (not signed in)"),
        Column("action", "text", "What was done"),
        Column("details", "text", "Its settings and counts, as JSON"),
    ]
    entries = entries_of(study).values_list("at", "user__username", "action", "details")
    as_json = partial(json.dumps, ensure_ascii=False, sort_keys=True)
    rows = (
        (at, AuditEntry.name_of(user, action), action, as_json(details))
        for at, user, action, details in entries.order_by("id").iterator()
    )
    return Sheet(columns, rows)
