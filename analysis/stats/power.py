"""The power of a two-sided chi-square test when the outcome is misclassified in both arms alike."""

import bisect
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from analysis.stats.estimate import Estimate, cannot
from analysis.stats.intervals import TINY, Z

NO_BETTER_THAN_CHANCE = "sensitivity and specificity add up to 100% or less"
MOST_PATIENTS = 10**9
CHECKED_ACCURACIES = (0.8, 0.9, 1.0)
# Multiples of the difference that perfect measurement detects, so that power runs from low to high.
CHECKED_MULTIPLES = (0.5, 0.75, 1, 1.5)


@dataclass(frozen=True)
class Plan:
    n1: int
    n2: int
    p1: float
    sensitivity: float = 1
    specificity: float = 1
    alpha: float = 0.05

    @property
    def problem(self) -> str:
        """Why this trial could detect nothing, if that is so."""
        if min(self.n1, self.n2) <= 0:
            return "an arm has no patients"
        return NO_BETTER_THAN_CHANCE if self.sensitivity + self.specificity < 1 + TINY else ""

    def observed(self, p: float) -> float:
        return self.sensitivity * p + (1 - self.specificity) * (1 - p)


@dataclass(frozen=True)
class Point:
    sensitivity: float
    specificity: float
    difference: float
    calculated: float
    simulated: float


@dataclass(frozen=True)
class Check:
    points: list[Point]
    # Simulated minus calculated power: the mean, and the 95% limits of agreement.
    bias: float
    low: float
    high: float


def power(plan: Plan, p2: float) -> float:
    """By the normal approximation, with both tails. It is 0 for a plan with a problem."""
    return 0.0 if plan.problem else _power(plan, p2)


def detectable_difference(plan: Plan, power: float = 0.8, increase: bool = True) -> Estimate:
    """The true p2 - p1 that has this power, so a decrease is negative."""
    if plan.problem:
        return cannot(plan.problem)
    if not plan.alpha + TINY < power < 1:
        return cannot("power must be above the significance level and below 100%")
    end = 1 if increase else 0
    if _power(plan, end) < power:
        return cannot(f"no {'increase' if increase else 'decrease'} reaches that power")
    return Estimate(float(brentq(lambda p2: _power(plan, p2) - power, plan.p1, end)) - plan.p1)


def sample_size(plan: Plan, p2: float, power: float) -> tuple[int, int] | None:
    """The smallest arms in the plan's ratio that have this power, or None if there are none."""
    if plan.problem or p2 == plan.p1 or power >= 1:
        return None
    n1 = bisect.bisect_left(
        range(MOST_PATIENTS), power, lo=1, key=lambda n: _power(plan, p2, n / plan.n1)
    )
    return (n1, math.ceil(n1 * plan.n2 / plan.n1)) if n1 < MOST_PATIENTS else None


def surface(
    plan: Plan, power: float, sensitivities: Sequence[float], specificities: Sequence[float]
) -> list[list[float | None]]:
    """Detectable increases, a row for each specificity."""
    return [
        [
            detectable_difference(replace(plan, sensitivity=se, specificity=sp), power).value
            for se in sensitivities
        ]
        for sp in specificities
    ]


def simulated_power(plan: Plan, p2: float, seed: int, trials: int = 10_000) -> float:
    if plan.problem:
        return 0.0
    random = np.random.default_rng(seed)

    def observed_events(n: int, p: float) -> NDArray[np.int64]:
        true = random.binomial(n, p, trials)
        found = random.binomial(true, plan.sensitivity)
        return found + random.binomial(n - true, 1 - plan.specificity)

    x1, x2 = observed_events(plan.n1, plan.p1), observed_events(plan.n2, p2)
    # Pearson's test as a pooled z test. With an empty margin both sides are 0, and it accepts.
    return float(np.mean(abs(x2 / plan.n2 - x1 / plan.n1) > _critical_difference(plan, x1 + x2)))


def monte_carlo_check(plan: Plan, power: float, seed: int) -> Check | None:
    """Calculated against simulated power. None if even perfect measurement could detect nothing."""
    perfect = replace(plan, sensitivity=1, specificity=1)
    unit = (
        detectable_difference(perfect, power).value
        or detectable_difference(perfect, power, increase=False).value
    )
    if unit is None:
        return None
    accuracies = set(itertools.product(CHECKED_ACCURACIES, repeat=2))
    if not plan.problem:
        accuracies.add((float(plan.sensitivity), float(plan.specificity)))
    differences = [unit * times for times in CHECKED_MULTIPLES if 0 <= plan.p1 + unit * times <= 1]
    seeds = np.random.default_rng(seed)
    points = []
    for (se, sp), difference in itertools.product(sorted(accuracies), differences):
        varied, p2 = replace(plan, sensitivity=se, specificity=sp), plan.p1 + difference
        simulated = simulated_power(varied, p2, int(seeds.integers(2**63)))
        points.append(Point(se, sp, difference, _power(varied, p2), simulated))
    gaps = [point.simulated - point.calculated for point in points]
    bias, reach = float(np.mean(gaps)), Z * float(np.std(gaps, ddof=1))
    return Check(points, bias, bias - reach, bias + reach)


def _power(plan: Plan, p2: float, scale: float = 1) -> float:
    """With both arms `scale` times as large."""
    q1, q2 = plan.observed(plan.p1), plan.observed(p2)
    gap = abs(q2 - q1) * math.sqrt(scale)
    critical = float(_critical_difference(plan, np.float64(plan.n1 * q1 + plan.n2 * q2)))
    spread = math.sqrt(q1 * (1 - q1) / plan.n1 + q2 * (1 - q2) / plan.n2)
    if not spread:
        return float(gap > critical)
    return float(ndtr((gap - critical) / spread) + ndtr((-gap - critical) / spread))


def _critical_difference(plan: Plan, events: np.float64 | NDArray[np.int64]) -> NDArray[np.float64]:
    """The observed difference beyond which the test rejects, given the events in both arms."""
    pooled = events / (plan.n1 + plan.n2)
    variance = pooled * (1 - pooled) * (1 / plan.n1 + 1 / plan.n2)
    return np.asarray(-ndtri(plan.alpha / 2) * np.sqrt(variance))
