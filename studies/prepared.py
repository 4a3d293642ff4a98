"""Queries that the ORM builds once, for where building takes longer than running."""

from collections.abc import Callable
from copy import copy
from datetime import datetime
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import DateTimeField, Expression, Field, QuerySet, UUIDField

_Row = TypeVar("_Row")
_ADAPTED: dict[type, "Field[Any, Any]"] = {UUID: UUIDField(), datetime: DateTimeField()}


class _Slot(Expression):
    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


def prepared(build: Callable[..., QuerySet[Any, _Row]]) -> Callable[..., list[_Row]]:
    """`build` gets stand-ins for keys, text, times or lists of keys, only to narrow by."""

    @lru_cache(maxsize=64)
    def compiled(lengths: tuple[int | None, ...]) -> tuple[Any, ...]:
        slots = map(_Slot, count())
        rows = build(
            *(next(slots) if n is None else [next(slots) for _ in range(n)] for n in lengths)
        )
        compiler = rows.query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        converters = compiler.get_converters([each[0] for each in compiler.select])
        compiler.get_converters = lambda _: converters
        return rows, compiler, sql, parameters

    def run(*given: Any) -> list[_Row]:
        connection = connections[DEFAULT_DB_ALIAS]
        lengths = tuple(len(each) if isinstance(each, list) else None for each in given)
        if 0 in lengths:
            return []
        rows, compiler, sql, parameters = compiled(lengths)
        values = [
            field.get_db_prep_value(value, connection)
            if (field := _ADAPTED.get(type(value)))
            else value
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
