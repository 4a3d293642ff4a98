"""The outcomes' fields, as columns."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

from abstraction.models import Details, Protocol
from analysis.exports.columns import Column, Sheet, unused_name
from studies.details import EVENT_DATE, Field
from studies.models import Outcome

# By unblinding and by de-identifying.
_ADDED_LATER = [
    Column(name, "text", "")
    for name in ("arm", "note_code", "event_day", "note_day", "service_day", "entered_day")
]


def with_details(
    columns: Sequence[Column], chosen: Sequence[Outcome], rows: Iterable[Sequence[Any]]
) -> Sheet:
    """Each row ends in a verdict's number, whose values take its place."""
    own: dict[tuple[int, str], int] = {}
    fields: dict[tuple[str, str], Field] = {}
    for protocol in Protocol.objects.filter(outcome__in=chosen).order_by("id"):
        for field in (each for each in protocol.asked if each.key != EVENT_DATE):
            fields.setdefault((field.key, field.kind), field)
            own[protocol.pk, field.key] = list(fields).index((field.key, field.kind))
    columns = list(columns)
    for field in fields.values():
        kind: Any = "text" if field.kind == "choice" else field.kind
        name = unused_name(field.key, [*columns, *_ADDED_LATER], "_entered")
        columns.append(Column(name, kind, f"{field.label}, as entered", field.kind == "choice"))
    kinds, cells = [kind for _, kind in fields], {}
    stored = Details.objects.filter(verdict__outcome__in=chosen)
    for pk, protocol_id, values in (
        stored.values_list("pk", "verdict__protocol", "values") if fields else ()
    ):
        placed = {own[protocol_id, k]: v for k, v in values.items() if (protocol_id, k) in own}
        cells[pk] = [_cell(kind, placed.get(n)) for n, kind in enumerate(kinds)]
    empty = [_cell(kind, None) for kind in kinds]
    return Sheet(columns, ((*row, *cells.get(verdict, empty)) for *row, verdict in rows))


def _cell(kind: str, value: Any) -> Any:
    if value is None:
        return "" if kind in ("choice", "text") else None
    return date.fromisoformat(value) if kind == "date" else value
