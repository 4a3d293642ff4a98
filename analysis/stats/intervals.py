"""Ways to put a 95% interval around a figure."""

import math
from collections.abc import Iterable

from scipy.special import betaincinv, expit, ndtri

from analysis.stats.estimate import Estimate

TAIL = 0.025
Z = float(ndtri(1 - TAIL))
# Sums of weights that differ by less than this differ only by rounding.
TINY = 1e-12


def within(
    value: float, low: float, high: float, se: float | None, least: float = 0, most: float = 1
) -> Estimate:
    """An estimate whose interval holds its value, with both cut to the possible range."""
    value, low, high = (
        float(min(max(end, least), most)) for end in (value, min(low, value), max(high, value))
    )
    return Estimate(value, low, high, None if se is None else float(se))


def wald(value: float, se: float, least: float = 0, most: float = 1) -> Estimate:
    return within(value, value - Z * se, value + Z * se, se, least, most)


def logit(value: float, se: float) -> Estimate:
    """What survey packages give, kept to compare with them. The value cannot be 0 or 1."""
    centre, reach = math.log(value / (1 - value)), Z * se / (value * (1 - value))
    return within(value, expit(centre - reach), expit(centre + reach), se)


def beta(value: float, se: float | None, size: float, heaviest: float = 1) -> Estimate:
    """Clopper-Pearson limits for a share of an effective sample size.

    Each limit supposes one more observation against it. That one weighs `heaviest` of the others.
    """

    def lower(share: float) -> float:
        if share < TINY:
            return 0
        against = size * (1 - share)
        # The count against, as a gamma variable with the mean and variance that it would have.
        scale = (against + heaviest**2) / (against + heaviest)
        limit = float(betaincinv(size * share, (against + heaviest) / scale, TAIL))
        return limit / (limit + scale * (1 - limit))

    return within(value, lower(value), 1 - lower(1 - value), se)


def f1_from(overlap: Estimate) -> Estimate:
    """F1 is no proportion, but it rises with one, TP / (TP + FP + FN), and takes its limits."""
    if overlap.value is None:
        return overlap
    value, low, high = (2 - 2 / (1 + (j or 0)) for j in (overlap.value, overlap.low, overlap.high))
    return Estimate(value, low, high, 2 * (overlap.se or 0) / (1 + overlap.value) ** 2)


def square_and_add(
    value: float, se: float | None, parts: Iterable[tuple[float, Estimate]], least: float = 0
) -> Estimate:
    """The interval of a function of independent estimates, each given after its slope.

    Unlike a standard error, this keeps the skew of their intervals.
    """
    moves = [sorted(slope * move for move in reach(part)) for slope, part in parts]
    down, up = (math.hypot(*side) for side in zip(*moves, strict=True))
    return within(value, value - down, value + up, se, least)


def reach(part: Estimate) -> tuple[float, float]:
    """The signed distances from a value to its limits. With no limits, its `se` stands in."""
    if part.value is None or part.low is None or part.high is None:
        return -Z * (part.se or 0), Z * (part.se or 0)
    return part.low - part.value, part.high - part.value
