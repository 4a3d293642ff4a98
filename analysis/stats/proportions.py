"""Plain proportions: one, and the comparison of two."""

import math
from dataclasses import dataclass

from scipy.stats import chi2_contingency
from statsmodels.stats.proportion import proportion_confint

from analysis.stats.estimate import Estimate, cannot
from analysis.stats.intervals import square_and_add, within

EMPTY_ARM = "an arm has no patients"


@dataclass(frozen=True)
class Test:
    statistic: float
    p_value: float


def wilson(x: float, n: float, level: float = 0.95) -> Estimate:
    if not n:
        return cannot("there is nothing to count")
    share = x / n
    low, high = proportion_confint(x, n, alpha=1 - level, method="wilson")
    return within(share, low, high, math.sqrt(share * (1 - share) / n))


def risk_difference(x1: int, n1: int, x0: int, n0: int) -> Estimate:
    """Arm 1 minus arm 0, with Newcombe's hybrid score interval."""
    if not (n1 and n0):
        return cannot(EMPTY_ARM)
    arm1, arm0 = wilson(x1, n1), wilson(x0, n0)
    se = math.hypot(arm1.se or 0, arm0.se or 0)
    return square_and_add(x1 / n1 - x0 / n0, se, [(1, arm1), (-1, arm0)], least=-1)


def chi_square(x1: int, n1: int, x0: int, n0: int) -> Test | None:
    """Pearson's test with no continuity correction. None if a row or a column is empty."""
    if not (n1 and n0 and 0 < x1 + x0 < n1 + n0):
        return None
    result = chi2_contingency([[x1, n1 - x1], [x0, n0 - x0]], correction=False)
    return Test(float(result.statistic), float(result.pvalue))
