"""The outcome table: one row for each patient of the cohort."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from django.db import connection

from abstraction.basis import BY_ANSWER, NO_EVENT, Basis, status_of
from abstraction.models import Chart, Item, Protocol
from studies.models import Choices, Note, Outcome, Patient, Study
from studies.wording import count


class Result(NamedTuple):
    basis: str
    event_date: date | None = None
    days_to_event: int | None = None
    follow_up_days: int | None = None

    @property
    def status(self) -> str:
        return status_of(self.basis)

    def __str__(self) -> str:
        words = self.status.replace("_", " ")
        if self.event_date:
            words += f" on {self.event_date}"
        if self.days_to_event is not None:
            words += f" (day {self.days_to_event})"
        if self.follow_up_days is not None:
            words += f", followed {count(self.follow_up_days, 'day')}"
        return words


class Row(NamedTuple):
    patient: int
    patient_id: str
    code: str
    result: Result
    note_id: str
    version: int | None
    resolved_at: datetime | None
    # What reading the chart by hand, up to where the stop rule allows, would take.
    words_by_hand: int
    # The one that gives the result.
    verdict: int | None = None


def result_of(
    study: Study,
    choices: Choices,
    basis: str,
    dates: tuple[date | None, date | None],
    event_date: date | None,
) -> Result:
    """From a chart's basis, its index and end dates, and its earliest confirmed day."""
    index_date, end_date = dates
    window, through = choices.window(index_date, end_date), study.complete_through
    # A later value could overturn the latest.
    is_open_ended = basis in NO_EVENT or (basis == Basis.CONFIRMED and choices.stop == "last")
    if is_open_ended and window and (through is None or window[1] > through):
        basis = Basis.WINDOW_OPEN
    if basis != Basis.CONFIRMED or choices.stop == Choices.Stop.ANY:
        event_date = None
    if index_date is None:
        return Result(basis, event_date)
    last = min(filter(None, [window[1] if window else end_date, through]), default=index_date)
    days_to_event = (event_date - index_date).days if event_date else None
    # A confirmed note shows that the patient was followed at least that far.
    return Result(
        basis, event_date, days_to_event, max((last - index_date).days, days_to_event or 0, 0)
    )


# One statement sees one moment, so a verdict or an import is in the table whole or not at all.
_TABLE = f"""
    SELECT p.id, p.external_id, p.code, p.index_date, p.end_date,
        v.id, c.protocol_id = v.id AND c.revision = p.revision, c.basis, c.resolved_at, c.words,
        i.date, i.found_on, i.words_to_here, n.external_id, i.verdict_id
    FROM {Patient._meta.db_table} p
    LEFT JOIN {Protocol._meta.db_table} v ON v.outcome_id = %s AND v.current
    LEFT JOIN {Chart._meta.db_table} c ON c.outcome_id = v.outcome_id AND c.patient_id = p.id
    LEFT JOIN {Item._meta.db_table} i ON i.id = c.event_id
    LEFT JOIN {Note._meta.db_table} n ON n.id = i.note_id
    WHERE p.study_id = %s AND p.enrolled
"""


def outcome_table(outcome: Outcome) -> list[Row]:
    # Read first: an older last day of notes can only leave more patients incomplete.
    study = Study.objects.get(pk=outcome.study_id)
    with connection.cursor() as cursor:
        cursor.execute(_TABLE, [outcome.pk, study.pk])
        found = cursor.fetchall()
    protocols = outcome.protocols.in_bulk()
    result = cache(lambda version, *facts: result_of(study, protocols[version], *facts))
    rows = [_row(protocols.get(row[5]), result, row) for row in found]
    return sorted(rows, key=attrgetter("patient_id"))


def _row(
    protocol: Protocol | None, result_for: Callable[..., Result], found: tuple[Any, ...]
) -> Row:
    (pk, patient_id, code), dates = found[:3], (found[3], found[4])
    is_fresh, basis, resolved_at, words = found[6:10]
    noted, entered, words_to_event, note_id, verdict = found[10:]
    if protocol is None:
        return Row(pk, patient_id, code, Result(Basis.NOT_OPENED), "", None, None, 0)
    basis = basis if is_fresh else Basis.OUT_OF_DATE
    result = result_for(protocol.pk, basis, dates, entered or noted)
    status, is_decided = result.status, result.basis in BY_ANSWER.values()
    return Row(
        pk,
        patient_id,
        code,
        result,
        note_id if is_decided else "",
        protocol.version,
        # SQLite gives the time without its zone.
        None if status == "incomplete" else resolved_at.replace(tzinfo=UTC),
        words_to_event if status == "event" and protocol.stop in ("first", "any") else words or 0,
        verdict if is_decided else None,
    )
