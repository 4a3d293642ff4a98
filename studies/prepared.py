"""Queries that the ORM builds once, for where building takes longer than running."""

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, QuerySet, UUIDField

_Row = TypeVar("_Row")
_UUID: "UUIDField[Any, Any]" = UUIDField()


class _Slot(Expression):
    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


def prepared(build: Callable[..., QuerySet[Any, _Row]]) -> Callable[..., list[_Row]]:
    """`build` gets stand-ins for keys, text or lists of keys, and may only narrow by them."""

    @lru_cache(maxsize=64)
    def compiled(lengths: tuple[int | None, ...]) -> tuple[Any, ...]:
        slots = map(_Slot, count())
        rows = build(
            *(next(slots) if n is None else [next(slots) for _ in range(n)] for n in lengths)
        )
        compiler = rows.query.get_compiler(DEFAULT_DB_ALIAS)
        return rows, compiler, *compiler.as_sql()

    def run(*given: Any) -> list[_Row]:
        connection = connections[DEFAULT_DB_ALIAS]
        lengths = tuple(len(each) if isinstance(each, list) else None for each in given)
        if 0 in lengths:
            return []
        rows, compiler, sql, parameters = compiled(lengths)
        values = [
            _UUID.get_db_prep_value(value, connection) if isinstance(value, UUID) else value
            for each in given
            for value in (each if isinstance(each, list) else [each])
        ]
        filled = [values[each.number] if isinstance(each, _Slot) else each for each in parameters]
        # Threads share the originals.
        rows, compiler = rows.all(), copy(compiler)
        compiler.connection, compiler.as_sql = connection, lambda: (sql, filled)
        rows.query.get_compiler = lambda *_, **__: compiler
        return list(rows)

    return run
