"""The outcomes' fields, as columns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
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
    protocols = list(Protocol.objects.filter(outcome__in=chosen).order_by("id"))
    asked = [(p, field) for p in protocols for field in p.asked if field.key != EVENT_DATE]
    places = list(dict.fromkeys((field.key, field.kind) for _, field in asked))
    named: dict[tuple[str, str], Column] = {}
    # A field that has changed its kind has a column for each, and today's gets the plain name.
    for _, field in sorted(asked, key=lambda each: not each[0].current):
        if (field.key, field.kind) not in named:
            kind: Any = "text" if field.kind == "choice" else field.kind
            name = unused_name(field.key, [*columns, *_ADDED_LATER, *named.values()], "_entered")
            about = f"{field.label}, as entered"
            named[field.key, field.kind] = Column(name, kind, about, field.kind == "choice")
    readers = defaultdict(list)
    for protocol, field in reversed(asked):
        readers[protocol.outcome_id, field.key].append(field)

    def cells_of(outcome: int, values: Mapping[str, Any]) -> list[Any]:
        found = dict(filter(None, (_read(readers[outcome, k], v) for k, v in values.items())))
        return [_cell(place[1], found.get(place)) for place in places]

    stored = Details.objects.filter(verdict__outcome__in=chosen)
    given = stored.values_list("pk", "verdict__outcome", "values") if places else ()
    cells, empty = {pk: cells_of(outcome, values) for pk, outcome, values in given}, cells_of(0, {})
    return Sheet(
        [*columns, *map(named.__getitem__, places)],
        ((*row, *cells.get(verdict, empty)) for *row, verdict in rows),
    )


def _read(fields: Sequence[Field], value: Any) -> tuple[tuple[str, str], Any] | None:
    """By the newest version that can, since an answer may count under a later one than its own."""
    for field in fields:
        with suppress(ValueError):
            return (field.key, field.kind), field.read(value)
    return None


def _cell(kind: str, value: Any) -> Any:
    if value is None:
        return "" if kind in ("choice", "text") else None
    return date.fromisoformat(value) if kind == "date" else value
