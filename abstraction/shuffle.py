"""The order of the queue: a seeded shuffle that knows nothing of arms."""

import hashlib
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from studies.models import Choices

PLACES = 2**56
_TIES = 2**32


class Flag(NamedTuple):
    note_id: int
    start: int
    end: int
    date: date
    score: float
    words_to_here: int
    # The study's own id, so that the order is the same in every installation.
    note_name: str


def places(choices: Choices, flags: Sequence[Flag]) -> list[int]:
    """The place of each of one patient's passages, among those of all patients.

    Each passage draws its own place, so notes that arrive late join the same shuffle.
    """
    drawn = [_draw(f"{choices.seed}/{f.note_name}/{f.start}/{f.end}") for f in flags]
    if choices.order == Choices.Order.SHUFFLED:
        return drawn
    if choices.order == Choices.Order.LIKELIEST_FIRST:
        ranks = (round((1 - flag.score) * (PLACES // _TIES - 1)) for flag in flags)
        return [rank * _TIES + draw % _TIES for rank, draw in zip(ranks, drawn, strict=True)]
    by_score = choices.stop == Choices.Stop.ANY
    sign = -1 if choices.stop == Choices.Stop.LAST else 1

    def turn(n: int) -> tuple[float, int, float, int]:
        flag = flags[n]
        return -flag.score if by_score else 0, sign * flag.date.toordinal(), -flag.score, drawn[n]

    dealt = dict(zip(sorted(range(len(flags)), key=turn), sorted(drawn), strict=True))
    return [dealt[n] for n in range(len(flags))]


def _draw(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) % PLACES
