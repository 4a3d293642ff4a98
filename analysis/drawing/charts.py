"""The charts of progress, validation, planning and results."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

import numpy as np
from django.utils import timezone
from django.utils.dateformat import format as format_date

from analysis.checking import Agreement
from analysis.drawing.figure import Axis, Figure, Series, axis, drawn, plot, shares, sheet
from analysis.stats import power
from analysis.stats.accuracy import Curve
from analysis.stats.survival import Step

_MOST_POINTS = 300


def resolved_over_time(moments: Iterable[datetime], out_of: int, until: datetime) -> Figure:
    ordered = sorted(moments)
    span = max(until - ordered[0] if ordered else timedelta(), timedelta(minutes=5))
    style = "j M" if span > timedelta(days=4) else "D H:i"

    def moment(share: float) -> datetime:
        return timezone.localtime(until - span * (1 - share))

    ticks = [(share, format_date(moment(share), style)) for share in (0, 1 / 3, 2 / 3, 1)]
    points = [(n / 140, bisect_right(ordered, moment(n / 140))) for n in range(141)]
    data = sheet(["at", "resolved"], [(f"{moment(s):%Y-%m-%d %H:%M}", n) for s, n in points])
    x, y = Axis("", ticks), axis("Patients", [0, max(5, out_of)])
    return plot("resolved", "Patients resolved over time", x, y, [Series("", points)], data)


def accuracy_curves(curves: Mapping[str, Curve]) -> list[Figure]:
    """A ROC and a precision-recall chart, with a line for each name."""
    roc, precision, rows = [], [], []
    for name, curve in curves.items():
        rises = np.flatnonzero(np.diff(curve.sensitivity, prepend=0))
        rises = rises[
            np.unique(np.linspace(0, len(rises) - 1, min(len(rises), _MOST_POINTS), dtype=int))
        ]
        corners = np.unique([*rises, *np.maximum(rises - 1, 0), len(curve.ppv) - 1])
        columns = np.array([curve.thresholds, curve.sensitivity, curve.specificity, curve.ppv])
        points = columns[:, corners].T.tolist()
        rows += [(name, *point) for point in points]
        roc.append(Series(name, [(0, 0), *((1 - sp, se) for _, se, sp, _ in points), (1, 1)]))
        steps = [(se, ppv) for _, se, _, ppv in points]
        precision.append(Series(name, [(0, steps[0][1]), *steps]))
    data = sheet(["curve", "threshold", "sensitivity", "specificity", "ppv"], rows)
    found = shares("Sensitivity")
    return [
        plot("roc", "ROC curves", shares("1 − specificity"), found, roc, data),
        plot("precision-recall", "Precision-recall curves", found, shares("PPV"), precision, data),
    ]


def power_surface(plan: power.Plan, aim: float) -> Figure:
    levels = [0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1]
    grid = power.surface(plan, aim, levels, levels)
    rows = [(se, sp, grid[j][i]) for j, sp in enumerate(levels) for i, se in enumerate(levels)]
    found = [value for *_, value in rows if value] or [0]
    cells = [
        {
            "x": 70 + 62 * levels.index(se),
            "y": 10 + 36 * (6 - levels.index(sp)),
            "words": f"{100 * value:.1f}" if value else "none",
            "shade": round(0.5 * ((value or max(found)) - min(found)) / (np.ptp(found) or 1), 2),
        }
        for se, sp, value in rows
    ]
    ticks = [(101 + 62 * n, 32 + 36 * (6 - n), f"{level:.0%}") for n, level in enumerate(levels)]
    data = sheet(["sensitivity", "specificity", "detectable_difference"], rows)
    title = "Detectable difference, in points"
    return drawn("surface", "power-surface", title, data, height=310, cells=cells, ticks=ticks)


def bland_altman(check: power.Check) -> Figure:
    points = [((p.calculated + p.simulated) / 2, p.simulated - p.calculated) for p in check.points]
    levels = {"Mean": check.bias, "Upper limit": check.high, "Lower limit": check.low}
    series = [Series("10,000 simulated trials", points, "dots")]
    series += [Series(name, [(0, level), (1, level)]) for name, level in levels.items()]
    gaps = [*levels.values(), *(gap for _, gap in points)]
    names = list(vars(check.points[0]))
    return plot(
        "bland-altman",
        "Simulated against calculated power",
        shares("Mean of the two"),
        axis("Simulated − calculated", gaps, "{:.1%}"),
        series,
        sheet(names, [tuple(vars(point).values()) for point in check.points]),
    )


def cumulative_incidence(groups: Mapping[str, Sequence[Step]]) -> Figure:
    rows = [
        (name, step.day, step.at_risk, step.estimate.value, step.estimate.low, step.estimate.high)
        for name, steps in groups.items()
        for step in steps
    ]
    days = [0, *(step.day for steps in groups.values() for step in steps)]
    series = [
        Series(name, [(min(days), 0), *((s.day, s.estimate.value or 0) for s in steps)], "steps")
        for name, steps in groups.items()
    ]
    heights = [0.05, *(height for each in series for _, height in each.points)]
    return plot(
        "incidence",
        "Cumulative incidence",
        axis("Days from the index date", [*days, 5]),
        axis("Patients with the event", heights, "{:.0%}"),
        series,
        sheet(["group", "day", "at_risk", "incidence", "low", "high"], rows),
    )


def agreement_over_time(stretches: Sequence[Agreement]) -> Figure:
    kinds = {"Agreement": "raw", "Cohen's kappa": "cohen"}
    series = [
        Series(
            label,
            [
                (n, v)
                for n, each in enumerate(stretches, 1)
                if (v := getattr(each, name).value) is not None
            ],
            "dotted line",
        )
        for label, name in kinds.items()
    ]
    x = Axis("Stretch of the review", [(n, str(n)) for n in range(1, len(stretches) + 1)])
    y = axis("", [0, 1, *(value for each in series for _, value in each.points)])
    return plot("agreement", "Agreement over time", x, y, series)


def flow(name: str, title: str, stages: Sequence[tuple[str, int, Mapping[str, int]]]) -> Figure:
    """Each stage has its words, its number, and what leaves or divides it, in a box beside it."""
    boxes, rows, top = [], [], 6
    for words, number, aside in stages:
        height = max(46, 14 + 18 * len(aside))
        lines = [(top + 21 + 18 * n, *each) for n, each in enumerate(aside.items())]
        boxes.append({"y": top, "height": height, "words": words, "number": number, "aside": lines})
        rows += [(words, "", number), *((words, *each) for each in aside.items())]
        top += height + 20
    data = sheet(["stage", "part", "number"], rows)
    return drawn("flow", name, title, data, height=top - 14, boxes=boxes)
