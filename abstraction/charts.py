"""Working out a chart's state and its place in the queue from its passages."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from django.db import connection
from django.utils import timezone

from abstraction.basis import BY_ANSWER, Basis, status_of
from abstraction.models import Assignment, Chart, Item
from abstraction.settling import rule_of
from abstraction.shuffle import PLACES
from abstraction.stopping import DISPUTED, Passage, Standing
from studies.batches import update_where
from studies.locks import locked
from studies.models import User


def lock_user(user: User) -> None:
    """Makes a person's two tabs take turns. SQLite has one writer at a time anyway."""
    if connection.features.has_select_for_update:
        list(locked(User.objects.filter(pk=user.pk)).values_list("pk"))


def standing_of(chart: Chart, passages: Sequence[Passage]) -> Standing:
    return rule_of(chart.protocol, chart.index_date, chart.end_date).standing(passages)


def _basis(chart: Chart, found: Standing, has_flags: bool) -> str:
    if chart.obstacle:
        return chart.obstacle
    if found.unread or found.unchecked:
        return Basis.UNREAD if found.unread else Basis.SECOND_READ
    if found.unsure:
        return Basis.DISPUTED if found.unsure[0].answer == DISPUTED else Basis.UNSURE
    if has_flags:
        return BY_ANSWER[found.event.answer] if found.event else Basis.ALL_REJECTED
    return Basis.NONE_FLAGGED if chart.notes else Basis.NO_NOTES


def derive(chart: Chart, passages: Sequence[Passage], held: Collection[int]) -> dict[str, Any]:
    """Updates the chart in memory, and returns the fields that changed. Copies are left out."""
    found = standing_of(chart, passages)
    basis = _basis(chart, found, bool(passages))
    free = [passage for passage in found.unread if passage.id not in held]
    second = next((passage for passage in found.seconds if passage.id not in held), None)
    # While a colleague reads this patient, their answer may close the rest: others go first.
    delay = PLACES if len(free) < len(found.unread) else 0
    resolved = status_of(basis) != "incomplete"
    values = {
        "basis": basis,
        "event_id": found.event.id if found.event else None,
        "resolved_at": (chart.resolved_at or timezone.now()) if resolved else None,
        "flagged": len(passages) + chart.copies,
        "read": sum(bool(passage.answer) for passage in passages),
        "to_read": len(found.unread),
        "to_check": len(found.seconds),
        "unsure": len(found.unsure),
        "next_item_id": free[0].id if free else None,
        "rank": free[0].place + delay if free else None,
        "second_item_id": second.id if second else None,
        "first_reader": second.first_reader if second else None,
    }
    changes = {name: value for name, value in values.items() if getattr(chart, name) != value}
    for name, value in changes.items():
        setattr(chart, name, value)
    return changes


class Row(NamedTuple):
    passage: Passage
    copy_key: str
    is_copy: bool
    predates: bool
    is_held: bool
    note_id: int


# Twice in every verdict, where building it through the ORM would take longer than running it.
_ROWS = f"""
    SELECT i.chart_id, i.id, i.date, i.place, i.answer, i.found_on, i.first_reader,
        i.copy_key, i.is_copy, i.predates, EXISTS (
        SELECT 1 FROM {Assignment._meta.db_table} a WHERE a.item_id = i.id AND a.state = 'held'),
        i.note_id
    FROM {Item._meta.db_table} i WHERE i.flagged AND i.chart_id IN
"""


def rows_of(charts: Sequence[Chart]) -> dict[int, list[Row]]:
    """Each chart's flagged passages."""
    rows: dict[int, list[Row]] = {chart.pk: [] for chart in charts}
    with connection.cursor() as cursor:
        cursor.execute(f"{_ROWS} ({', '.join(['%s'] * len(rows)) or 'NULL'})", list(rows))
        for row in cursor.fetchall():
            rows[row[0]].append(Row(Passage._make(row[1:7]), *row[7:]))
    return rows


def originals(rows: Sequence[Row]) -> list[Passage]:
    return [row.passage for row in rows if not row.is_copy]


def derive_from(chart: Chart, rows: Sequence[Row]) -> dict[str, Any]:
    """A lease on a copy holds its original too."""
    keys = {row.copy_key for row in rows if row.is_held and row.copy_key}
    held = {row.passage.id for row in rows if row.is_held or row.copy_key in keys}
    return derive(chart, originals(rows), held)


def refresh(chart: Chart, rows: Sequence[Row] | None = None) -> None:
    """Call with the chart locked, after any change to its answers or leases."""
    if changes := derive_from(chart, rows or rows_of([chart])[chart.pk]):
        update_where(Chart, {"id": chart.pk}, **changes)
