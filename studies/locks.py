"""Locks that end with the process that holds them, so a kill leaves nothing to time out."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from django.conf import settings
from django.db import Error, connection, models
from django.db.models import QuerySet
from filelock import FileLock, Timeout

_Row = TypeVar("_Row", bound=models.Model)


class Busy(Exception):
    """Another process or thread holds the lock."""


def locked(rows: QuerySet[_Row], *, skip_locked: bool = False) -> QuerySet[_Row]:
    """To avoid deadlocks, lock a user before charts, and charts in order of id or by skipping."""
    return rows.select_for_update(of=["self"], no_key=True, skip_locked=skip_locked)


@contextmanager
def exclusive(name: str, *, wait: bool = True) -> Iterator[None]:
    take = _in_postgresql if connection.vendor == "postgresql" else _in_a_file
    with take(name, wait):
        yield


def connection_watch() -> Callable[[], bool]:
    """Says later whether the connection, and with it any lock in PostgreSQL, has lasted."""
    connection.ensure_connection()
    first = connection.connection
    return lambda: connection.connection is first and connection.is_usable()


@contextmanager
def _in_a_file(name: str, wait: bool) -> Iterator[None]:
    try:
        held = FileLock(settings.HOME / "locks" / name).acquire(blocking=wait)
    except Timeout:
        raise Busy from None
    with held:
        yield


@contextmanager
def _in_postgresql(name: str, wait: bool) -> Iterator[None]:
    key = zlib.crc32(f"chartsift {name}".encode())
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_{'' if wait else 'try_'}advisory_lock(%s)", [key])
        if cursor.fetchone()[0] is False:
            raise Busy
    try:
        yield
    finally:
        # If the connection is gone, so is the lock.
        with suppress(Error), connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [key])
