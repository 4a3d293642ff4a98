"""Keeping PostgreSQL's query plans sound while its statistics lag behind a bulk write.

It takes a run or a protocol that it has not counted yet for one with no rows, and may then compare
every row of one table with every row of another.
"""

from typing import Any

from django.db import connection
from django.db.models import Model, QuerySet, Subquery
from django.db.models.lookups import IsNull

_MANY_ROWS = 2000


def none_of(rows: QuerySet[Any]) -> IsNull:
    """Like ~Exists, but always one look-up for each outer row, and never a join."""
    return IsNull(Subquery(rows.values("pk")[:1]), True)


def after_writing(rows: int, *models: type[Model]) -> None:
    if rows >= _MANY_ROWS and connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE {', '.join(model._meta.db_table for model in models)}")
