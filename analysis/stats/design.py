"""Estimates from a stratified, weighted sample of patients.

Variances take patients as drawn with replacement, which errs on the wide side.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.special import stdtrit

from analysis.stats.estimate import Estimate, cannot
from analysis.stats.intervals import TAIL, TINY, beta, wald

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

# The jackknife holds about this many numbers at once, however large the sample is.
BLOCK = 250_000


@dataclass(frozen=True)
class Design:
    """Each sampled patient's stratum, and the number of patients whom they stand for."""

    strata: NDArray[Any]
    weights: Floats

    @cached_property
    def stratum(self) -> Ints:
        """Each patient's stratum, numbered from 0."""
        return np.unique(self.strata, return_inverse=True)[1]

    @cached_property
    def peers(self) -> Ints:
        """How many were sampled from each patient's stratum."""
        return np.bincount(self.stratum)[self.stratum]

    @cached_property
    def stretch(self) -> Floats:
        """n / (n - 1) for each patient's stratum, or 1 for a patient alone in it."""
        return self.peers / np.maximum(self.peers - 1, 1)

    def count(self, patient: Ints) -> Ints:
        """How many times each patient occurs."""
        return np.bincount(patient, minlength=len(self.weights))


def total(design: Design, values: ArrayLike) -> Estimate:
    """The cohort's total of something that is never negative, from each sampled patient's."""
    if not len(design.weights):
        return cannot("the sample has no patients")
    weighted = design.weights * np.asarray(values, dtype=float)
    return wald(weighted.sum(), _se(design, weighted), most=math.inf)


def ratio(
    design: Design,
    numerator: ArrayLike,
    denominator: ArrayLike,
    empty: str = "the sample has nothing to count",
) -> Estimate:
    """A proportion from each patient's counts, with Taylor's SE and Korn and Graubard's limits."""
    part, whole = np.asarray(numerator, dtype=float), np.asarray(denominator, dtype=float)
    weights = design.weights
    weighted = float((weights * whole).sum())
    if not weighted:
        return cannot(empty)
    value = float((weights * part).sum()) / weighted
    se = _se(design, weights * (part - value * whole) / weighted)
    patients = np.count_nonzero(whole)
    if se < TINY or patients < 2:
        # Nothing shows how alike a patient's units are, so they count as one.
        size = effective_patients(design, whole)
    else:
        freedom = (stdtrit(whole.sum() - 1, TAIL) / stdtrit(patients - 1, TAIL)) ** 2
        # A small SE is often luck, so the sample never counts for more than its weights allow.
        size = min(value * (1 - value) / se**2 * freedom, weighted**2 / (weights**2 @ whole))
    # A thinly sampled stratum can hide many misses while showing none.
    return beta(value, se, size, heaviest=max(1, weights.max() * size / weighted))


def effective_patients(design: Design, counts: ArrayLike) -> float:
    """Kish's effective sample size, with all of a patient's units as one observation."""
    weighted = design.weights * np.asarray(counts, dtype=float)
    return float(weighted.sum() ** 2 / (weighted @ weighted))


def jackknife(
    design: Design, counts: csr_array, statistic: Callable[[Floats], Floats]
) -> tuple[float, Floats]:
    """A statistic, and a term for each patient left out. The terms' norm is its standard error.

    `counts` has a row for each patient. `statistic` gives a value for each row of weighted totals.
    """
    weighted = csr_array(counts.multiply(design.weights[:, None]))
    whole = weighted.sum(axis=0)
    value = float(statistic(whole[None])[0])
    replicates = np.empty(len(design.weights))
    step = max(1, BLOCK // len(whole))
    for stratum in np.unique(design.stratum):
        members = np.flatnonzero(design.stratum == stratum)
        stretch = design.stretch[members[0]]
        stretched = whole + (stretch - 1) * weighted[members].sum(axis=0)
        for block in np.split(members, range(step, len(members), step)):
            totals = stretched - stretch * weighted[block].toarray()
            replicates[block] = statistic(np.maximum(totals, 0))
    return value, (replicates - value) / np.sqrt(design.stretch)


def _se(design: Design, weighted: Floats) -> float:
    means = np.bincount(design.stratum, weighted)[design.stratum] / design.peers
    # A patient alone in a stratum has no spread to show, so all of their value counts as error.
    deviations = weighted - np.where(design.peers > 1, means, 0)
    return math.sqrt(design.stretch @ deviations**2)
