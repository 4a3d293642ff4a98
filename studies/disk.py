"""Telling a full disk from other errors."""

import errno

FULL = "The disk is full, or cannot be written to. Make space, and try again."

_OF_THE_SYSTEM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# SQLite says FULL only of some writes, and never of a quota.
_OF_SQLITE = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_SHMOPEN")
_OF_POSTGRESQL = "53100"


def is_full(error: BaseException | None) -> bool:
    """Libraries wrap the error, and clearing up after it often raises another."""
    return error is not None and (
        getattr(error, "errno", None) in _OF_THE_SYSTEM
        or getattr(error, "sqlite_errorname", None) in _OF_SQLITE
        or getattr(error, "pgcode", None) == _OF_POSTGRESQL
        or is_full(error.__cause__ or error.__context__)
    )
