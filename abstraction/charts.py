"""Working out a chart's state and its place in the queue from its passages."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeVar

from django.db import connection, models
from django.db.models import QuerySet
from django.utils import timezone

from abstraction.basis import Basis, status_of
from abstraction.models import Assignment, Chart, Item, Protocol
from abstraction.shuffle import PLACES
from abstraction.stopping import Passage, standing
from studies.models import User

_Row = TypeVar("_Row", bound=models.Model)


def locked(rows: QuerySet[_Row], *, skip_locked: bool = False) -> QuerySet[_Row]:
    """To avoid deadlocks, lock a user before charts, and charts in order of id or by skipping."""
    return rows.select_for_update(of=["self"], no_key=True, skip_locked=skip_locked)


def lock_user(user: User) -> None:
    """Makes a person's two tabs take turns. SQLite has one writer at a time anyway."""
    if connection.features.has_select_for_update:
        list(locked(User.objects.filter(pk=user.pk)).values_list("pk"))


def settled_answer(protocol: Protocol, verdicts: Iterable[tuple[int, str]]) -> str:
    """An item's answer, from its verdicts as (protocol version, answer), oldest first."""
    counted = [answer for version, answer in verdicts if version >= protocol.counts_from]
    return counted[-1] if counted else ""


def derive(
    chart: Chart, stop: str, passages: Sequence[Passage], held: Collection[int]
) -> dict[str, Any]:
    """Updates the chart in memory, and returns the fields that changed."""
    event, unread, unsure = standing(stop, passages)
    if chart.obstacle:
        basis = chart.obstacle
    elif unread or unsure:
        basis = Basis.UNREAD if unread else Basis.UNSURE
    elif passages:
        basis = Basis.CONFIRMED if event else Basis.ALL_REJECTED
    else:
        basis = Basis.NONE_FLAGGED if chart.notes else Basis.NO_NOTES
    free = [passage for passage in unread if passage.id not in held]
    # While a colleague reads this patient, their answer may close the rest: others go first.
    delay = PLACES if len(free) < len(unread) else 0
    resolved = status_of(basis) != "incomplete"
    values = {
        "basis": basis,
        "event_id": event.id if event else None,
        "resolved_at": (chart.resolved_at or timezone.now()) if resolved else None,
        "flagged": len(passages),
        "read": sum(bool(passage.answer) for passage in passages),
        "to_read": len(unread),
        "unsure": len(unsure),
        "next_item_id": free[0].id if free else None,
        "rank": free[0].place + delay if free else None,
    }
    changes = {name: value for name, value in values.items() if getattr(chart, name) != value}
    for name, value in changes.items():
        setattr(chart, name, value)
    return changes


# Twice in every verdict, where building it through the ORM would take longer than running it.
_PASSAGES = f"""
    SELECT i.id, i.date, i.place, i.answer, EXISTS (
        SELECT 1 FROM {Assignment._meta.db_table} a WHERE a.item_id = i.id AND a.state = 'held')
    FROM {Item._meta.db_table} i WHERE i.chart_id = %s AND i.flagged
"""


def refresh(chart: Chart) -> None:
    """Call with the chart locked, after any change to its answers or leases."""
    with connection.cursor() as cursor:
        cursor.execute(_PASSAGES, [chart.pk])
        rows = cursor.fetchall()
    passages, held = [Passage(*row[:4]) for row in rows], {row[0] for row in rows if row[4]}
    if changes := derive(chart, chart.protocol.stop, passages, held):
        Chart.objects.filter(pk=chart.pk).update(**changes)
