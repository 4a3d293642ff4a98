"""What screened review finds and how much it reads, given a reader who is never wrong."""

from dataclasses import dataclass

import numpy as np

from analysis.stats.accuracy import NO_EVENT, flagged
from analysis.stats.design import Bools, Design, Floats, Ints, ratio
from analysis.stats.estimate import Estimate


@dataclass(frozen=True)
class Passages:
    # Positions in the design.
    patient: Ints
    day: Ints
    label: Bools
    score: Floats


@dataclass(frozen=True)
class Sensitivities:
    """The shares of patients with an event who have a passage flagged."""

    # Any passage, even a false one.
    nlp_alone: Estimate
    # A true passage.
    screened: Estimate
    # A true passage on the day of their first event, so that its date is right too.
    first_event: Estimate


def screen_sensitivity(design: Design, passages: Passages, threshold: float) -> Sensitivities:
    flags, true = flagged(passages.score, threshold), np.flatnonzero(passages.label)
    patient, day, found = passages.patient[true], passages.day[true], flags[true]
    first_day = np.full(len(design.weights), np.inf)
    np.minimum.at(first_day, patient, day)
    has_event = design.count(patient) > 0

    def share(patients: Ints) -> Estimate:
        return ratio(design, has_event & (design.count(patients) > 0), has_event, NO_EVENT)

    return Sensitivities(
        share(passages.patient[flags]),
        share(patient[found]),
        share(patient[found & (day == first_day[patient])]),
    )


def expected_reads(
    passages: Passages, threshold: float, stop: str, order: str, patients: int = 0
) -> Floats:
    """The mean number of passages read for each patient, over all shuffles of the queue.

    Give the design's number of `patients` if its last ones may have no passages.
    """
    flags = np.flatnonzero(flagged(passages.score, threshold))
    patient = passages.patient[flags]
    chance = np.ones(len(flags))
    if stop != "all" and len(flags):
        day, score = passages.day[flags], passages.score[flags]
        if order == "shuffled":
            keys: list[Ints | Floats] = [day] if stop == "first" else []
        else:
            keys = [day, -score] if stop == "first" else [-score, day]
        ahead, level = _true_passages(patient, passages.label[flags], np.array([patient, *keys]))
        # A passage is read if it is dealt before all the true ones that would close it.
        chance = 1 / (1 + ahead + level) if order == "shuffled" else (ahead == 0) / (1 + level)
    size = max(patients, passages.patient.max(initial=-1) + 1)
    return np.bincount(patient, chance, size).astype(float)


def _true_passages(patient: Ints, label: Bools, keys: Floats) -> tuple[Ints, Ints]:
    """For each passage, how many other true ones of its patient sort ahead of it, and level."""
    order = np.lexsort(keys[::-1])
    rank = np.empty_like(order)
    rank[order] = np.append(0, np.diff(keys[:, order]).any(axis=0).cumsum())
    level = np.bincount(rank[label], minlength=len(rank))
    per_patient = np.bincount(patient[label], minlength=patient.max() + 1)
    ahead = (level.cumsum() - level)[rank] - (per_patient.cumsum() - per_patient)[patient]
    return ahead, level[rank] - label
