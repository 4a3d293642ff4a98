"""Sharing a machine's cores among the jobs that run on it."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from django.conf import settings
from filelock import FileLock, Timeout


@contextmanager
def free_cores(wanted: int | None = None) -> Iterator[int]:
    """Holds those that no other job holds. A job that finds none still runs, on one."""
    if wanted is not None and wanted < 2:
        yield 1
        return
    from joblib import cpu_count  # it knows a container's limit, and is slow to load

    held = 0
    with ExitStack() as locks:
        for core in range(settings.CORES or cpu_count()):
            lock = FileLock(settings.HOME / "locks" / f"core-{socket.gethostname()}-{core}")
            with suppress(Timeout):
                if held != wanted:
                    locks.enter_context(lock.acquire(blocking=False))
                    held += 1
        yield max(1, held)
