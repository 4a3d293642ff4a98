"""How alike cases and controls are, before and after matching."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.stats.design import Bools, Floats
from analysis.stats.intervals import TINY
from analysis.stats.matching import Match


@dataclass(frozen=True)
class Difference:
    """Cases minus controls, in standard deviations. None if a group is empty or nothing varies."""

    name: str
    before: float | None
    after: float | None


def weights_for(matches: Sequence[Match], patients: int) -> Floats:
    """A matched case weighs 1, and so do their controls together. Everyone else weighs 0."""
    cases, controls = np.array([each[:2] for each in matches], dtype=int).reshape(-1, 2).T
    weights = np.zeros(patients)
    weights[cases] = 1
    weights[controls] = 1 / np.bincount(cases)[cases]
    return weights


def standardised_differences(
    columns: Mapping[str, NDArray[Any]], is_case: Bools, weights: Floats, pooled: bool = False
) -> list[Difference]:
    """Both figures use one SD from before matching: the cases', or with `pooled` both groups'.

    A patient is left out of a column in which their value is NaN, None or empty.
    """
    groups = np.array([is_case, ~is_case, is_case * weights, ~is_case * weights])
    differences = []
    for name, values in columns.items():
        rows = _numbers if values.dtype.kind in "biuf" else _levels
        for label, means, variances in rows(name, values, groups):
            # Cases who are all alike give no scale of their own.
            sd = math.sqrt(variances.mean() if pooled or variances[0] == 0 else variances[0])
            before, after = (_scaled(gap, sd) for gap in means[::2] - means[1::2])
            differences.append(Difference(label, before, after))
    return differences


def _scaled(gap: float, sd: float) -> float | None:
    if sd > 0 and not math.isnan(gap):
        return float(gap / sd)
    return 0.0 if abs(gap) < TINY else None


def _numbers(
    name: str, values: NDArray[Any], groups: Floats
) -> Iterator[tuple[str, Floats, Floats]]:
    """The mean in each of the four groups, and the variance in the first two."""
    known = np.isfinite(values)
    values, groups = values[known].astype(float), groups[:, known]
    if ((values == 0) | (values == 1)).all():
        yield _shares(name, _means(groups @ values, groups))
    else:
        parts = (values[group > 0] for group in groups[:2])
        # Measuring from one of the values keeps rounding from giving a constant some spread.
        variances = [(part - part[0]).var(ddof=1) if len(part) > 1 else 0 for part in parts]
        yield name, _means(groups @ (values - values[0]), groups), np.array(variances)


def _levels(
    name: str, values: NDArray[Any], groups: Floats
) -> Iterator[tuple[str, Floats, Floats]]:
    known = ~pd.isna(values) & (values != "")
    (codes, levels), groups = pd.factorize(values[known], sort=True), groups[:, known]
    totals = np.array([np.bincount(codes, group) for group in groups]).T
    for level, shares in zip(levels, _means(totals, groups), strict=True):
        yield _shares(f"{name}={level}", shares)


def _shares(name: str, shares: Floats) -> tuple[str, Floats, Floats]:
    return name, shares, (shares * (1 - shares))[:2]


def _means(totals: NDArray[Any], groups: Floats) -> Floats:
    sizes = groups.sum(axis=1)
    return np.asarray(totals / np.where(sizes > 0, sizes, np.nan))
