"""The passages that a whole cohort's review will read, from a sample whose truth is known.

Every flagged passage of the cohort is known, and only its answer is not. So each patient's reads
are first predicted from their scores alone, and the sample then corrects the sum by a ratio. That
is more precise than scaling up the sample's own reads.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.isotonic import IsotonicRegression

from analysis.stats.accuracy import NEVER
from analysis.stats.design import Design, Floats, Ints, total
from analysis.stats.estimate import Estimate
from analysis.stats.intervals import Z, within
from analysis.stats.workload import Passages, expected_reads


@dataclass(frozen=True)
class Flags:
    patient: Ints
    day: Ints
    score: Floats

    def reaching(self, threshold: float) -> "Flags":
        kept = self.score >= threshold
        return Flags(self.patient[kept], self.day[kept], self.score[kept])


def cohort_reads(
    design: Design, sample: Passages, served: Passages, cohort: Flags, stop: str, order: str
) -> Estimate:
    """All hold flagged passages only. `served` is the sample without its copies."""
    flagged, patients = len(cohort.score), len(design.weights)
    fewest = len(np.unique(cohort.patient))
    if not len(sample.score) or not flagged:
        return Estimate(flagged, fewest, flagged)
    chance = IsotonicRegression(y_min=0, y_max=0.999, out_of_bounds="clip").fit(
        sample.score, sample.label, design.weights[sample.patient]
    )

    def predicted(flags: Flags | Passages) -> Floats:
        """Each passage's chance of being read, were the answers independent."""
        if stop == "all":
            return np.ones(len(flags.score))
        keys = [flags.day, -flags.score] if stop == "any" else [-flags.score, flags.day]
        turn = np.lexsort([*keys, flags.patient])
        odds, owner = np.log1p(-chance.predict(flags.score[turn])), flags.patient[turn]
        before = odds.cumsum() - odds
        reads = np.empty(len(turn))
        reads[turn] = np.exp(before - before[np.searchsorted(owner, owner)])
        return reads

    guessed = np.bincount(sample.patient, predicted(sample), patients)
    seen = expected_reads(served, NEVER, stop, order, patients)
    factor = (design.weights @ seen) / (design.weights @ guessed)
    scale = predicted(cohort).sum()
    se = (total(design, seen - factor * guessed).se or 0) * scale / (design.weights @ guessed)
    value = factor * scale
    return within(value, value - Z * se, value + Z * se, se, fewest, flagged)
