"""The trial's result, corrected for misclassification that is the same in both arms."""

import math
from dataclasses import dataclass

from analysis.stats.estimate import Estimate, cannot
from analysis.stats.intervals import TINY, Z, reach, square_and_add, wald
from analysis.stats.power import NO_BETTER_THAN_CHANCE
from analysis.stats.proportions import EMPTY_ARM, wilson


@dataclass(frozen=True)
class Corrected:
    arm1: Estimate
    arm0: Estimate
    difference: Estimate


def corrected(
    x1: int, n1: int, x0: int, n0: int, sensitivity: Estimate, specificity: Estimate
) -> Corrected:
    """Rogan and Gladen's estimates. An accuracy with no `se` and no limits is taken as known."""
    if sensitivity.value is None or specificity.value is None:
        return _cannot(sensitivity.reason or specificity.reason)
    if not (n1 and n0):
        return _cannot(EMPTY_ARM)
    youden, alarms = sensitivity.value + specificity.value - 1, 1 - specificity.value
    if youden < TINY:
        return _cannot(NO_BETTER_THAN_CHANCE)

    def arm(x: int, n: int) -> Estimate:
        value = (x / n - alarms) / youden
        slopes = [1 / youden, -value / youden, (1 - value) / youden]
        parts = list(zip(slopes, [wilson(x, n), sensitivity, specificity], strict=True))
        # One arm's doubt is mostly that of the sensitivity, whose interval is far from symmetric.
        return _possible(square_and_add(value, _se(parts), parts))

    # The arms share one sensitivity and specificity, which therefore only scale the difference.
    value = (x1 / n1 - x0 / n0) / youden
    parts = [(1 / youden, wilson(x1, n1)), (-1 / youden, wilson(x0, n0))]
    parts += [(-value / youden, sensitivity), (-value / youden, specificity)]
    return Corrected(arm(x1, n1), arm(x0, n0), _possible(wald(value, _se(parts), least=-1)))


def _se(parts: list[tuple[float, Estimate]]) -> float:
    """The delta method. A share of 0 or 1 has no standard error, so its interval lends it one."""
    return math.hypot(
        *(slope * (part.se or max(map(abs, reach(part))) / Z) for slope, part in parts)
    )


def _possible(estimate: Estimate) -> Estimate:
    if estimate.low == estimate.high:
        return cannot("the observed events do not fit this sensitivity and specificity")
    return estimate


def _cannot(reason: str) -> Corrected:
    return Corrected(cannot(reason), cannot(reason), cannot(reason))
