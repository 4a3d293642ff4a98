"""A database leaves what it has overwritten in its files until it writes them anew."""

import sqlite3
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial

from django.conf import settings
from django.db import OperationalError, connection, models

from studies.jobs import Progress

_LOCK_NOT_AVAILABLE = "55P03"
_OLDER_READER = """
    SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND xact_start < %s
"""

Steps = Generator[Progress, None, None]


def clear_freed_space(tables: Sequence[type[models.Model]]) -> Steps:
    """SQLite rewrites its whole file, and PostgreSQL these tables."""
    return _in_postgresql(tables) if connection.vendor == "postgresql" else _in_sqlite()


def _until(is_done: Callable[[], object]) -> Steps:
    while not is_done():
        yield Progress("Waiting for an export or a backup that still reads the erased data", 0)
        time.sleep(1)


def _in_sqlite() -> Steps:
    with connection.cursor() as cursor:
        # SQLite would make its copy of every note in the system's folder for temporary files.
        folder = str(settings.SCRATCH).replace("'", "''")
        cursor.execute(f"PRAGMA temp_store_directory = '{folder}'")
        cursor.execute("VACUUM")
    # On a connection that does not wait, since a waiting checkpoint holds up every writer.
    with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=0.1)) as database:
        yield from _until(
            lambda: not database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        )


def _in_postgresql(tables: Sequence[type[models.Model]]) -> Steps:
    with connection.cursor() as cursor:
        cursor.execute("SELECT now()")
        erased_by = cursor.fetchone()

        def none_reads_the_old_rows() -> bool:
            cursor.execute(_OLDER_READER, erased_by)
            return not cursor.fetchone()

        yield from _until(none_reads_the_old_rows)  # or they would be copied too
    for table in tables:
        yield from _until(partial(_rewritten, table._meta.db_table))


def _rewritten(table: str) -> bool:
    """It gives way to a long reader, since everyone else would queue behind its lock."""
    with connection.cursor() as cursor:
        cursor.execute("SET lock_timeout = '500ms'")
        try:
            cursor.execute(f"VACUUM (FULL, ANALYZE) {table}")  # statistics hold sample values
        except OperationalError as error:
            if getattr(error.__cause__, "pgcode", None) != _LOCK_NOT_AVAILABLE:
                raise
            return False
        finally:
            cursor.execute("RESET lock_timeout")
    return True
