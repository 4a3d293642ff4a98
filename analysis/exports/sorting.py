"""Sorting a table that may not fit in memory."""

import pickle
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from django.conf import settings


def sorted_on_disk(rows: Iterable[list[Any]], position: int) -> Iterator[list[Any]]:
    """By the text in one column. Rows that share it keep their order."""
    with (
        tempfile.TemporaryDirectory(dir=settings.SCRATCH) as folder,
        closing(sqlite3.connect(Path(folder, "rows"))) as store,
    ):
        store.execute("PRAGMA journal_mode = OFF")
        store.execute("CREATE TABLE runs (key TEXT, run BLOB)")
        # Without an index, SQLite would sort in files of its own, outside the data folder.
        store.execute("CREATE INDEX in_order ON runs (key)")
        runs = ((key, pickle.dumps(list(run))) for key, run in groupby(rows, itemgetter(position)))
        store.executemany("INSERT INTO runs VALUES (?, ?)", runs)
        for (run,) in store.execute("SELECT run FROM runs ORDER BY key, rowid"):
            yield from pickle.loads(run)
