"""Handling many rows a few at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from django.db import connection, connections, models

_T = TypeVar("_T")

MAX_ROWS = 500
MAX_CHARACTERS = 4_000_000


def batched(
    rows: Iterable[_T],
    size: Callable[[_T], int] = lambda row: 0,
    *,
    limit: int = MAX_CHARACTERS,
    max_rows: int = MAX_ROWS,
) -> Iterator[list[_T]]:
    """Lists that are small enough for one short transaction."""
    batch: list[_T] = []
    total = 0
    for row in rows:
        batch.append(row)
        total += size(row)
        if len(batch) >= max_rows or total >= limit:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _fields(model: type[models.Model], names: Sequence[str]) -> list[Any]:
    return [model._meta.get_field(name) for name in names]


def _execute_many(sql: str, rows: Sequence[Sequence[Any]]) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.executemany(sql, rows)
        else:  # psycopg2's executemany makes a round trip for each row
            for batch in batched(rows):
                cursor.execute(";".join([sql] * len(batch)), [v for row in batch for v in row])


def _insert(
    model: type[models.Model], names: Sequence[str], rows: Sequence[Sequence[Any]], ending: str
) -> Iterator[Any]:
    columns = ", ".join(f'"{field.column}"' for field in _fields(model, names))
    places = f"({', '.join(['%s'] * len(names))})"
    start = f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES'
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite" and "RETURNING" not in ending:
            # One statement: SQLite caches each that it sees, with the last values bound to it.
            cursor.executemany(f"{start} {places} {ending}", rows)
            return
        for batch in batched(rows):
            sql = f"{start} {', '.join([places] * len(batch))} {ending}"
            cursor.execute(sql, [value for row in batch for value in row])
            yield from cursor.fetchall() if cursor.description else ()


def insert_rows(
    model: type[models.Model],
    names: Sequence[str],
    rows: Sequence[Sequence[Any]],
    *,
    skip_known: bool = False,
) -> None:
    """Inserts values that are ready for the database, several times faster than bulk_create."""
    list(_insert(model, names, rows, "ON CONFLICT DO NOTHING" if skip_known else ""))


def insert_rows_returning_ids(
    model: type[models.Model], names: Sequence[str], rows: Sequence[Sequence[Any]]
) -> list[int]:
    # Ids rise in the order of the rows, though SQLite may return them in any order.
    return sorted(pk for (pk,) in _insert(model, names, rows, "RETURNING id"))


def _ready(fields: Sequence[Any], values: Iterable[Any]) -> list[Any]:
    database = connections["default"]
    return [f.get_db_prep_save(v, database) for f, v in zip(fields, values, strict=True)]


def _update(model: type[models.Model], names: Sequence[str], by: Sequence[str] = ("id",)) -> str:
    settings, conditions = (
        joint.join(f'"{field.column}" = %s' for field in _fields(model, each))
        for joint, each in ((", ", names), (" AND ", by))
    )
    return f'UPDATE "{model._meta.db_table}" SET {settings} WHERE {conditions}'


def update_rows(rows: Sequence[models.Model], names: Sequence[str]) -> None:
    """Like bulk_update, whose CASE expressions take about a hundred times as long to build."""
    if not rows:
        return
    model = type(rows[0])
    fields = _fields(model, names)
    values = [[*_ready(fields, [getattr(row, f.attname) for f in fields]), row.pk] for row in rows]
    _execute_many(_update(model, names), values)


def update_where(model: type[models.Model], equal: Mapping[str, Any], **values: Any) -> int:
    """Like filter().update(), for where building the query takes longer than running it."""
    given = _ready(_fields(model, [*values, *equal]), [*values.values(), *equal.values()])
    with connection.cursor() as cursor:
        cursor.execute(_update(model, list(values), list(equal)), given)
        return int(cursor.rowcount)
