"""Charts as SVG that needs no script and no style sheet, each with its data."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from analysis.exports import formats
from analysis.exports.columns import Column, Sheet

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 520, 58, 500, 14, 260
# Dashes tell the lines apart too.
_PENS = [("#14606b", ""), ("#b35900", "7 4"), ("#6a3d9a", "2 3"), ("#444444", "10 3 2 3")]


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    svg: SafeString
    data: Sheet

    @property
    def svg_link(self) -> str:
        return _link("image/svg+xml", self.svg.encode())

    @property
    def csv_link(self) -> str:
        formats.write(self.data, "csv", out := io.BytesIO())
        return _link("text/csv", out.getvalue())


def _link(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def drawn(template: str, name: str, title: str, data: Sheet, **context: Any) -> Figure:
    svg = render_to_string(f"drawing/{template}.svg", {"title": title, "width": WIDTH, **context})
    return Figure(name, title, SafeString(svg), data)


def sheet(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> Sheet:
    texts = [any(isinstance(row[n], str) for row in rows) for n in range(len(names))]
    return Sheet(
        [Column(n, "text" if text else "number", "") for n, text in zip(names, texts, strict=True)],
        rows,
    )


class Axis(NamedTuple):
    label: str
    # Each tick's value and words. The first and the last are the ends of the axis.
    ticks: Sequence[tuple[float, str]]

    def place(self, value: float, first: int, last: int) -> float:
        low, high = self.ticks[0][0], self.ticks[-1][0]
        return round(first + (value - low) / (high - low) * (last - first), 1)


def axis(label: str, values: Sequence[float], words: str = "{:,g}") -> Axis:
    """With round ticks that take in all the values."""
    low, high = min(values, default=0), max(values, default=0)
    span = (high - low) or abs(high) or 1
    unit = 10 ** math.floor(math.log10(span / 5))
    step = next(unit * times for times in (1, 2, 5, 10) if span / (unit * times) <= 6)
    first = math.floor(round(low / step, 9))
    steps = range(first, max(first + 1, math.ceil(round(high / step, 9))) + 1)
    return Axis(label, [(n * step, words.format(round(n * step, 12))) for n in steps])


def shares(label: str) -> Axis:
    return axis(label, [0, 1], "{:.0%}")


class Series(NamedTuple):
    label: str
    points: Sequence[tuple[float, float]]
    kind: Literal["line", "steps", "dots", "dotted line"] = "line"


def plot(
    name: str, title: str, x: Axis, y: Axis, series: Sequence[Series], data: Sheet | None = None
) -> Figure:
    """Without `data`, the points are the data."""
    lines = []
    for n, each in enumerate(series):
        at = [(x.place(a, LEFT, RIGHT), y.place(b, BOTTOM, TOP)) for a, b in each.points]
        joint = "H{} V{}" if each.kind == "steps" else "L{} {}"
        path = " ".join(("M{} {}" if not i else joint).format(*p) for i, p in enumerate(at))
        colour, dashes = _PENS[n % len(_PENS)]
        lines.append(
            {
                "label": each.label,
                "colour": colour,
                "dashes": dashes,
                "path": "" if each.kind == "dots" else path,
                "dots": at if "dot" in each.kind else [],
                "key": (LEFT + n % 2 * 225, BOTTOM + 62 + n // 2 * 20),
            }
        )
    rows = [(each.label, *point) for each in series for point in each.points]
    return drawn(
        "plot",
        name,
        title,
        data or sheet(["series", x.label, y.label], rows),
        height=BOTTOM + 50 + (20 * math.ceil(len(series) / 2) + 4) * (len(series) > 1),
        x=x,
        y=y,
        x_ticks=[(x.place(value, LEFT, RIGHT), words) for value, words in x.ticks],
        y_ticks=[(y.place(value, BOTTOM, TOP), words) for value, words in y.ticks],
        lines=lines,
    )
