"""Scoring batches of notes in several processes."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor

from screening.scorers import Scored, Scorer, Unscored, score_batch

_scorer: Scorer


def _begin(make: Callable[[], Scorer]) -> None:
    global _scorer
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl+C
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _scorer = make()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _score(notes: Sequence[Unscored]) -> Scored:
    return score_batch(_scorer, notes)


def score_batches(
    make: Callable[[], Scorer], batches: Iterable[Sequence[Unscored]], processes: int
) -> Generator[Scored, None, None]:
    """In order, and with only a few batches in memory."""
    if processes < 2:
        scorer = make()
        yield from (score_batch(scorer, batch) for batch in batches)
        return
    # A forked process would share the database connection and its locks.
    fresh = multiprocessing.get_context("spawn")
    pending: deque[Future[Scored]] = deque()
    with ProcessPoolExecutor(processes, fresh, _begin, (make,)) as pool:
        for batch in batches:
            pending.append(pool.submit(_score, batch))
            if len(pending) > processes + 1:
                yield pending.popleft().result()
        yield from (each.result() for each in pending)
