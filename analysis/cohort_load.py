"""What the whole cohort would take to read, at each threshold worth trying."""

import hashlib
from collections.abc import Generator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from analysis.stats.design import Bools
from analysis.stats.estimate import Estimate
from analysis.stats.projection import Flags, cohort_reads
from analysis.validation import Validation, validate
from screening.cohort import counted_notes
from screening.packing import as_array
from screening.runs import finished_run
from screening.text.copies import copy_keys
from studies.models import NoteText, Outcome

MOST_THRESHOLDS = 60
_ROUND_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def load_of(outcome: Outcome) -> Generator[float, None, dict[str, Any]]:
    """With the outcome's own scorer and threshold, on its usual sample."""
    return cohort_load(outcome, validate(outcome, finished_run(outcome), outcome))


def digest_of(validation: Validation) -> str:
    """Of all that the load takes from the sample."""
    scored = validation.scored
    arrays = [*vars(scored.passages).values(), *vars(validation.design).values()]
    digest = hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()
    return f"{scored.run.pk} {validation.is_upper_bound} {digest}"


def cohort_load(outcome: Outcome, validation: Validation) -> Generator[float, None, dict[str, Any]]:
    """Its `steps` hold a threshold, the passages flagged, and the first reads with their limits."""
    yield 0
    thresholds, words, unscored = _thresholds(validation), 0, 0
    floor, owners, scores = min(thresholds), [], []
    for note in counted_notes(validation.scored.run, outcome, floor):
        words, unscored = words + note.words, unscored + (note.top_score is None)
        if note.packed:
            own = as_array(note.packed)["score"]
            owners.append((note.patient, note.date.toordinal()))
            scores.append(own[own >= floor])
    patients, days = np.repeat(np.array(owners, int).reshape(-1, 2), list(map(len, scores)), 0).T
    cohort = Flags(patients, days, np.concatenate([[], *scores]))
    is_copy, steps = _copies(outcome, validation, floor), list[list[Any]]()
    for threshold in thresholds:
        yield (1 + len(steps) / len(thresholds)) / 2
        flags = cohort.reaching(threshold)
        flagged = validation.scored.passages.score >= threshold
        reads = _first_reads(outcome, validation, flags, flagged, is_copy)
        limits = [float(each or 0) for each in (reads.value, reads.low, reads.high)]
        steps.append([threshold, len(flags.score), limits])
    return {"words": words, "unscored": unscored, "steps": steps}


def _thresholds(validation: Validation) -> list[float]:
    """Sensitivity changes only at the score of some patient's best true passage."""
    passages, chosen = validation.scored.passages, validation.threshold
    if validation.scored.run.scorer == Outcome.Scorer.RULES:
        return [chosen]
    best = np.zeros(len(validation.read.charts))
    np.maximum.at(best, passages.patient[passages.label], passages.score[passages.label])
    steps = np.unique(best[best > 0])
    some = steps[np.linspace(0, len(steps) - 1, min(len(steps), MOST_THRESHOLDS), dtype=int)]
    rounds = (each for each in _ROUND_THRESHOLDS if each >= min(steps, default=0) / 2)
    return sorted({chosen, *rounds, *some.tolist()}, reverse=True)


def _copies(outcome: Outcome, validation: Validation, floor: float) -> Bools:
    """For each passage of the sample that could be flagged."""
    scored = validation.scored
    is_copy = np.zeros(len(scored.note), dtype=bool)
    if not outcome.merges_copies:
        return is_copy
    candidates = np.flatnonzero(scored.passages.score >= floor)
    for _, group in groupby(candidates, scored.passages.patient.__getitem__):
        own, seen = list(group), {""}
        spans = [(scored.read.notes[scored.note[n]][1].id, *scored.spans[n].tolist()) for n in own]
        texts = NoteText.objects.filter(pk__in={span[0] for span in spans})
        for n, key in zip(
            own, copy_keys(spans, dict(texts.values_list("note", "text"))), strict=True
        ):
            is_copy[n] = bool(key) and key in seen
            seen.add(key)
    return is_copy


def _first_reads(
    outcome: Outcome, validation: Validation, cohort: Flags, flagged: Bools, is_copy: Bools
) -> Estimate:
    scored, sign = validation.scored, -1 if outcome.stop == Outcome.Stop.LAST else 1
    # Where a yes closes little, or the labels do not say where it is, all is taken to be read.
    stop = "first" if outcome.stop == Outcome.Stop.LAST else outcome.stop
    if (
        validation.is_upper_bound
        or (outcome.measure and outcome.wins == "exclusion")
        or (outcome.asks_date and outcome.stop == "first")
    ):
        stop = "all"
    order = "shuffled" if outcome.order == Outcome.Order.SHUFFLED else "earliest_first"
    sample, served = (
        replace(each, day=sign * each.day)
        for each in (scored.only(flagged), scored.only(flagged & ~is_copy))
    )
    cohort = replace(cohort, day=sign * cohort.day)
    return cohort_reads(validation.design, sample, served, cohort, stop, order)
