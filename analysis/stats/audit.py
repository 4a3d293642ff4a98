"""Events that review missed, from whole charts of sampled patients with no confirmed event."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal

import numpy as np
from scipy.signal import convolve
from scipy.stats import betabinom, hypergeom

from analysis.stats.estimate import Estimate, cannot
from analysis.stats.intervals import TAIL, within
from analysis.stats.proportions import wilson

Method = Literal["jeffreys", "exact"]


@dataclass(frozen=True)
class Stratum:
    # Patients with no confirmed event, those of them read whole, and those who then had one.
    size: int
    audited: int
    missed: int


def missed_events(strata: Sequence[Stratum], method: Method = "jeffreys") -> Estimate:
    if not strata:
        return cannot("no patient has been audited")
    if any(s.size and not s.audited for s in strata):
        return cannot("a stratum has no audited patient")
    # A stratum that was read in full adds its misses and no doubt.
    known = sum(s.missed for s in strata if s.audited == s.size)
    sampled = [s for s in strata if s.audited < s.size]
    value = sum(s.size * s.missed / s.audited for s in sampled)
    low, high = _jeffreys(sampled) if method == "jeffreys" else _exact(sampled)
    se = math.sqrt(sum(map(_variance, sampled)))
    return within(known + value, known + low, known + high, se, most=math.inf)


def real_sensitivity(
    confirmed: int, strata: Sequence[Stratum], method: Method = "jeffreys"
) -> Estimate:
    """The share of this cohort's patients with an event whom review confirmed."""
    missed = missed_events(strata, method)
    if missed.value is None:
        return missed
    if not (events := confirmed + missed.value):
        return cannot("neither review nor the audit found an event")
    se = confirmed * (missed.se or 0) / events**2
    return within(confirmed / events, *_sensitivity_limits(confirmed, missed), se)


def suggested_size(
    pool: int, confirmed: int, expected_sensitivity: float = 0.9, margin: float = 0.05
) -> int:
    """How many of the pool to audit, for an interval of sensitivity about twice the margin wide."""
    if not (pool and confirmed and expected_sensitivity):
        return pool
    share = min(1, confirmed * (1 / expected_sensitivity - 1) / pool)

    def is_enough(audited: int) -> bool:
        # Drawing without replacement is worth this many independent draws.
        size = audited * (pool - 1) / (pool - audited)
        low, high = _sensitivity_limits(confirmed / pool, wilson(share * size, size))
        return high - low <= 2 * margin

    return bisect.bisect_left(range(pool), True, lo=1, key=is_enough)


def _sensitivity_limits(confirmed: float, missed: Estimate) -> tuple[float, float]:
    most, fewest = missed.high or 0, missed.low or 0
    return confirmed / (confirmed + most), confirmed / (confirmed + fewest)


def _variance(s: Stratum) -> float:
    share = s.missed / s.audited
    # One patient shows no spread, so the largest possible is assumed.
    spread = share * (1 - share) / (s.audited - 1) if s.audited > 1 else 0.25
    return s.size * (s.size - s.audited) * spread


def _jeffreys(strata: Sequence[Stratum]) -> tuple[int, int]:
    # Half a supposed miss in each of many strata would swamp the few that an audit finds.
    prior = 1.5 / max(len(strata), 3)

    def unread_misses(s: Stratum) -> object:
        unread = s.size - s.audited
        return betabinom.pmf(
            np.arange(unread + 1), unread, s.missed + prior, s.audited - s.missed + prior
        )

    chances = np.cumsum(reduce(convolve, map(unread_misses, strata), [1.0]))
    low, high = (int(np.argmax(chances >= level)) for level in (TAIL, 1 - TAIL))
    found = sum(s.missed for s in strata)
    return found + low if found else 0, found + high


def _exact(strata: Sequence[Stratum]) -> tuple[int, int]:
    """Sums of limits that hold in all strata at once, by Bonferroni's inequality."""

    def fewest(s: Stratum, seen: int) -> int:
        def is_plausible(count: int) -> bool:
            return bool(hypergeom.sf(seen - 1, s.size, count, s.audited) > TAIL / len(strata))

        return bisect.bisect_left(range(s.size), True, lo=seen, key=is_plausible)

    return (
        sum(fewest(s, s.missed) for s in strata),
        sum(s.size - fewest(s, s.audited - s.missed) for s in strata),
    )
