"""The tables of what the review found."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models.functions import Coalesce

from abstraction.basis import Basis
from abstraction.models import Answer, Item, Protocol
from abstraction.results import outcome_table
from abstraction.stopping import DISPUTED, GAP
from analysis.exports import columns as c
from analysis.exports.columns import Column, Sheet
from analysis.exports.details import with_details
from studies.models import Outcome, Study

EVENT_DATE = Column("event_date", "date", "The date entered for the event, or else its note's")
DAYS_TO_EVENT = Column("days_to_event", "integer", "Days from the index date to the event")


def outcomes(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    columns = [
        c.PATIENT_ID,
        c.OUTCOME,
        c.STATUS,
        EVENT_DATE,
        DAYS_TO_EVENT,
        c.FOLLOW_UP,
        Column("basis", "text", "Why the patient has this status", True, tuple(Basis.values)),
        Column("note_id", "text", "The note that gives the result"),
        c.PATIENT_CODE,
        c.VERSION,
    ]
    rows = (
        (
            row.patient_id,
            outcome.key,
            row.result.status,
            row.result.event_date,
            row.result.days_to_event,
            row.result.follow_up_days,
            str(row.result.basis),
            row.note_id,
            row.code,
            row.version,
            row.verdict,
        )
        for outcome in chosen
        for row in outcome_table(outcome)
    )
    return with_details(columns, chosen, rows)


def events(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    columns = [
        *(c.PATIENT_ID, c.OUTCOME, EVENT_DATE, DAYS_TO_EVENT),
        *(c.NOTE_ID, c.START, c.END, c.STATUS, c.PATIENT_CODE, c.INHERITED),
    ]
    return with_details(columns, chosen, (row for outcome in chosen for row in _events(outcome)))


def _events(outcome: Outcome) -> Iterator[tuple[Any, ...]]:
    """Under `all`, each confirmed passage. Otherwise the one that gives a patient's result."""
    protocol = Protocol.of(outcome)
    if protocol is None:
        return
    table = {row.patient: row for row in outcome_table(outcome)}
    confirmed = Item.objects.filter(chart__protocol=protocol, flagged=True, answer=Answer.YES)
    found = confirmed.values_list(
        *("chart__patient", Coalesce("found_on", "date"), "note__external_id", "start", "end"),
        *("id", "chart__event", "chart__index_date", "verdict", "verdict__item"),
    )
    for patient, day, note_id, start, end, pk, deciding, index_date, verdict, read in sorted(
        (each for each in found if each[0] in table),
        key=lambda each: (table[each[0]].patient_id, each[1:5]),
    ):
        row = table[patient]
        if protocol.stop == Protocol.Stop.ALL or (pk == deciding and row.result.status == "event"):
            dated = day if protocol.stop != Protocol.Stop.ANY else None
            days = (dated - index_date).days if dated and index_date else None
            what = row.patient_id, outcome.key, dated, days
            yield *what, note_id, start, end, row.result.status, row.code, int(read != pk), verdict


def flags(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    answers = (*Answer.values, GAP, DISPUTED)
    sources = {
        "chart__patient__external_id": c.PATIENT_ID,
        "chart__outcome__key": c.OUTCOME,
        "note__external_id": c.NOTE_ID,
        "date": c.NOTE_DATE,
        "start": c.START,
        "end": c.END,
        "answer": Column("answer", "text", "Its answer; empty if it has none", True, answers),
        "verdict": Column("verdict_id", "integer", "The verdict that gives that answer"),
    }
    older = Column(
        "predates_window", "integer", "1 if its text was first written before the window"
    )
    items = Item.objects.filter(chart__outcome__in=chosen, flagged=True)
    found = items.values_list(*sources, "id", "verdict__item", "predates")
    rows = (
        (*row, int(read not in (None, pk)), int(predates))
        for *row, pk, read, predates in found.order_by("chart", "date", "id").iterator()
    )
    return Sheet([*sources.values(), c.INHERITED, older], rows)


def closures(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    columns = [
        *(c.PATIENT_ID, c.OUTCOME),
        Column("closure", "text", "What closed the member", True, ("hit", "exclusion")),
        Column("service_date", "date", "The date entered, or else the note's"),
        *(c.NOTE_ID, c.NOTE_DATE, c.START, c.END),
        Column("reviewer", "text", "Whose verdict or decision closed it", coded=True),
        Column("reviewed_at", "datetime", "When, in UTC"),
    ]
    return with_details(columns, chosen, (row for each in chosen for row in _closures(each)))


def _closures(outcome: Outcome) -> Iterator[tuple[Any, ...]]:
    kinds = {"event": "hit", "excluded": "exclusion"}
    table = outcome_table(outcome)
    deciding = Item.objects.filter(id__in=outcome.charts.values("event")).values_list(
        *("verdict", Coalesce("found_on", "date"), "note__external_id", "date", "start", "end"),
        *("verdict__user__username", "verdict__at"),
    )
    found = {row[0]: row[1:] for row in deciding}
    for row in table:
        if (kind := kinds.get(row.result.status)) and row.verdict in found:
            yield row.patient_id, outcome.key, kind, *found[row.verdict], row.verdict
