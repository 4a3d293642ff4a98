"""Coordinates for the charts that templates draw as SVG."""

from bisect import bisect_right
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone
from django.utils.dateformat import format as format_date

LEFT, RIGHT, TOP, BOTTOM = 56, 620, 12, 190
_POINTS = 140


class Tick(NamedTuple):
    at: int
    label: str


class Curve(NamedTuple):
    points: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]


def running_total(moments: Iterable[datetime], out_of: int, until: datetime) -> Curve:
    ordered = sorted(moments)
    span = max(until - ordered[0] if ordered else timedelta(), timedelta(minutes=5))

    def moment(share: float) -> datetime:
        return until - span * (1 - share)

    def x(share: float) -> int:
        return round(LEFT + share * (RIGHT - LEFT))

    def y(number: int) -> int:
        return round(BOTTOM - number / max(1, out_of) * (BOTTOM - TOP))

    shares = [n / _POINTS for n in range(_POINTS + 1)]
    style = "j M" if span > timedelta(days=4) else "D H:i"
    return Curve(
        " ".join(f"{x(s)},{y(bisect_right(ordered, moment(s)))}" for s in shares),
        [
            Tick(x(s), format_date(timezone.localtime(moment(s)), style))
            for s in (0, 1 / 3, 2 / 3, 1)
        ],
        [Tick(y(n), f"{n:,}") for n in sorted({0, out_of // 2, out_of})],
    )
