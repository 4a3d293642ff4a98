"""Time to the first event: cumulative incidence and the log-rank test."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import chi2
from statsmodels.duration.survfunc import CumIncidenceRight, survdiff

from analysis.stats.estimate import Estimate
from analysis.stats.intervals import TINY, Z, within
from analysis.stats.proportions import Test, wilson

CENSORED, EVENT, DEATH = 0, 1, 2


@dataclass(frozen=True)
class Step:
    day: int
    # At the start of the day.
    at_risk: int
    # At its end.
    estimate: Estimate


def incidence(days: ArrayLike, kinds: ArrayLike) -> list[Step]:
    """A step for each day on which a patient's follow-up ends, for whatever reason.

    This is Aalen and Johansen's estimate. With no deaths it equals one minus Kaplan and Meier's,
    and its variance equals Greenwood's.
    """
    day, kind = np.asarray(days, dtype=int), np.asarray(kinds, dtype=int)
    ends, leaving = np.unique(day, return_counts=True)
    values = errors = np.zeros(len(ends))
    if (kind == EVENT).any():
        # statsmodels has no variance once nobody is left. Deaths on the last day change no figure.
        kind = np.where((kind == DEATH) & (day == ends[-1]), CENSORED, kind)
        with np.errstate(divide="ignore", invalid="ignore"):
            fit = CumIncidenceRight(day, kind)
        values, errors = fit.cinc[0], fit.cinc_se[0]
    steps: list[Step] = []
    for end, at_risk, value, se in zip(
        ends.tolist(), leaving[::-1].cumsum()[::-1].tolist(), values, errors, strict=True
    ):
        if not value:
            estimate = wilson(0, at_risk)
        elif math.isfinite(se) and value < 1 - TINY:
            estimate = _log_log(value, se)
        else:
            # All who were left had the event. Incidence never falls, so the last lower limit holds.
            estimate = within(value, (steps[-1].estimate.low or 0) if steps else 0, 1, None)
        steps.append(Step(end, at_risk, estimate))
    return steps


def log_rank(days: ArrayLike, events: ArrayLike, groups: ArrayLike) -> Test | None:
    """`events` is true for an event, and false for a death or censoring.

    None if there is no event, or nothing to compare the first one with.
    """
    day, event, group = np.asarray(days), np.asarray(events, dtype=bool), np.asarray(groups)
    if not event.any():
        return None
    # A group that left before the first event says nothing, and would make the variance singular.
    first = day[event].min()
    day, event, group = (column[day >= first] for column in (day, event, group))
    freedom = len(np.unique(group)) - 1
    if not freedom or (event & (day == first)).all():
        return None
    statistic = float(survdiff(day, event.astype(int), group)[0])
    # statsmodels takes its p-value from 1, which rounds small ones to 0.
    return Test(statistic, float(chi2.sf(statistic, freedom)))


def _log_log(value: float, se: float) -> Estimate:
    free = 1 - value
    stretch = math.exp(Z * se / (free * -math.log(free)))
    return within(value, 1 - free ** (1 / stretch), 1 - free**stretch, se)
