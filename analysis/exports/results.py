"""The tables of what the review found."""

from collections.abc import Iterator, Sequence
from typing import Any

from abstraction.basis import Basis
from abstraction.models import Answer, Item, Protocol
from abstraction.results import outcome_table
from analysis.exports import columns as c
from analysis.exports.columns import Column, Sheet
from studies.models import Outcome, Study

EVENT_DATE = Column("event_date", "date", "The date of the note that records the event")
DAYS_TO_EVENT = Column("days_to_event", "integer", "Days from the index date to the event")


def outcomes(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    columns = [
        c.PATIENT_ID,
        c.OUTCOME,
        c.STATUS,
        EVENT_DATE,
        DAYS_TO_EVENT,
        Column("follow_up_days", "integer", "Days from the index date to the last day observed"),
        Column("basis", "text", "Why the patient has this status", True, tuple(Basis.values)),
        Column("note_id", "text", "The note that records the event"),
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
        )
        for outcome in chosen
        for row in outcome_table(outcome)
    )
    return Sheet(columns, rows)


def events(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    columns = [
        *(c.PATIENT_ID, c.OUTCOME, EVENT_DATE, DAYS_TO_EVENT),
        *(c.NOTE_ID, c.START, c.END, c.STATUS, c.PATIENT_CODE),
    ]
    return Sheet(columns, (row for outcome in chosen for row in _events(outcome)))


def _events(outcome: Outcome) -> Iterator[tuple[Any, ...]]:
    """Under `all`, each confirmed passage. Otherwise the one that gives a patient's result."""
    protocol = Protocol.of(outcome)
    if protocol is None:
        return
    table = {row.patient: row for row in outcome_table(outcome)}
    confirmed = Item.objects.filter(chart__protocol=protocol, flagged=True, answer=Answer.YES)
    found = confirmed.values_list(
        *("chart__patient", "date", "note__external_id", "start", "end"),
        *("id", "chart__event", "chart__index_date"),
    )
    for patient, day, note_id, start, end, pk, deciding, index_date in sorted(
        (each for each in found if each[0] in table),
        key=lambda each: (table[each[0]].patient_id, each[1:5]),
    ):
        row = table[patient]
        if protocol.stop == Protocol.Stop.ALL or (pk == deciding and row.result.status == "event"):
            dated = day if protocol.stop != Protocol.Stop.ANY else None
            days = (dated - index_date).days if dated and index_date else None
            status = row.result.status
            yield row.patient_id, outcome.key, dated, days, note_id, start, end, status, row.code
