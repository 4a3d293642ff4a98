"""What each threshold would cost, and what the trial could then detect."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from django.db.models import Sum

from abstraction.hours import ASSUMED_SECONDS, seconds_per_passage
from abstraction.second_reads import share_read_twice
from analysis.stats import accuracy
from analysis.stats.design import Bools
from analysis.stats.estimate import Estimate, cannot
from analysis.stats.power import Plan, detectable_difference
from analysis.stats.projection import Flags, cohort_reads
from analysis.stats.workload import screen_sensitivity
from analysis.validation import Validation
from screening.cohort import counted_notes
from screening.packing import as_array
from screening.text.copies import copy_keys
from studies.models import NoteText, Outcome, Sample
from studies.truth import ChartTruth

MOST_THRESHOLDS = 60
_ROUND_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_MINUTES_FOR_A_SPEED = 10
PERFECT = Estimate(1.0, se=0)


@dataclass(frozen=True)
class Settings:
    n1: int
    n2: int
    p1: float
    hourly_rate: float
    hours_per_day: float
    seconds_per_passage: float
    words_per_minute: float
    alpha: float = 0.05
    power: float = 0.8


class Option(NamedTuple):
    """One way of measuring the outcome."""

    threshold: float | None
    flagged: int | None
    reads: Estimate | None
    hours: float
    days: float
    cost: float
    sensitivity: Estimate
    specificity: Estimate
    difference: Estimate


def measured_speeds(outcome: Outcome) -> dict[str, float]:
    """Those of the settings that the team's own work can give by now."""
    speeds = {"seconds_per_passage": seconds_per_passage(outcome)}
    entries = outcome.time.filter(activity__in=Sample.OF_PASSAGES)
    minutes = entries.aggregate(total=Sum("seconds", default=0))["total"] / 60
    if minutes >= _MINUTES_FOR_A_SPEED:
        signed = outcome.readings.values_list("user", "note", "note__words").distinct()
        speeds["words_per_minute"] = sum(words for *_, words in signed) / minutes
    return {name: round(value, 1) for name, value in speeds.items() if value}


def usual_settings(outcome: Outcome, validation: Validation) -> Settings:
    """Arms are taken to be equal, since the planner is blind to them."""
    study = outcome.study
    patients = study.patients.filter(enrolled=True).count()
    stated = Settings(
        n1=max(1, patients // 2),
        n2=max(1, patients - patients // 2),
        p1=round(validation.prevalence.value or 0, 3),
        hourly_rate=study.hourly_rate,
        hours_per_day=study.hours_per_day,
        seconds_per_passage=ASSUMED_SECONDS,
        words_per_minute=study.words_per_minute,
    )
    return replace(stated, **measured_speeds(outcome))  # type: ignore[arg-type]


class Planner:
    def __init__(self, outcome: Outcome, validation: Validation, settings: Settings) -> None:
        self.outcome, self.validation, self.settings = outcome, validation, settings
        self.thresholds = self._thresholds()
        notes = list(counted_notes(validation.scored.run, outcome, min(self.thresholds)))
        self.words = sum(note.words for note in notes)
        self.unscored = sum(note.top_score is None for note in notes)
        flagging = [note for note in notes if note.packed]
        scores = [as_array(note.packed or b"")["score"] for note in flagging]
        sizes = list(map(len, scores))
        self._cohort = Flags(
            np.repeat(np.array([note.patient for note in flagging], dtype=int), sizes),
            np.repeat(np.array([note.date.toordinal() for note in flagging], dtype=int), sizes),
            np.concatenate([[], *scores]),
        ).reaching(min(self.thresholds))

    @cached_property
    def _read_twice(self) -> float:
        return share_read_twice(self.outcome)

    @cached_property
    def _is_copy(self) -> Bools:
        """For each passage of the sample that could be flagged."""
        scored = self.validation.scored
        is_copy = np.zeros(len(scored.note), dtype=bool)
        if not self.outcome.merges_copies:
            return is_copy
        candidates = np.flatnonzero(scored.passages.score >= min(self.thresholds))
        for _, group in groupby(candidates, scored.passages.patient.__getitem__):
            own, seen = list(group), {""}
            spans = [
                (scored.read.notes[scored.note[n]][1].id, *scored.spans[n].tolist()) for n in own
            ]
            texts = NoteText.objects.filter(pk__in={span[0] for span in spans})
            for n, key in zip(
                own, copy_keys(spans, dict(texts.values_list("note", "text"))), strict=True
            ):
                is_copy[n] = bool(key) and key in seen
                seen.add(key)
        return is_copy

    def _thresholds(self) -> list[float]:
        """Sensitivity changes only at the score of some patient's best true passage."""
        passages, chosen = self.validation.scored.passages, self.validation.threshold
        if self.validation.scored.run.scorer == Outcome.Scorer.RULES:
            return [chosen]
        best = np.zeros(len(self.validation.read.charts))
        np.maximum.at(best, passages.patient[passages.label], passages.score[passages.label])
        steps = np.unique(best[best > 0])
        some = steps[np.linspace(0, len(steps) - 1, min(len(steps), MOST_THRESHOLDS), dtype=int)]
        rounds = (each for each in _ROUND_THRESHOLDS if each >= min(steps, default=0) / 2)
        return sorted({chosen, *rounds, *some.tolist()}, reverse=True)

    def _option(self, hours: float, sensitivity: Estimate, specificity: Estimate) -> Option:
        given = self.settings
        if sensitivity.value is None or specificity.value is None:
            difference = cannot(sensitivity.reason or specificity.reason)
        else:
            plan = Plan(
                given.n1, given.n2, given.p1, sensitivity.value, specificity.value, given.alpha
            )
            difference = detectable_difference(plan, given.power)
        days, cost = hours / given.hours_per_day, hours * given.hourly_rate
        return Option(None, None, None, hours, days, cost, sensitivity, specificity, difference)

    @cached_property
    def manual(self) -> Option:
        """Each chart is read in order of date, as far as the stop rule asks."""
        charts, weights = self.validation.read.charts, self.validation.design.weights
        whole = weights @ [sum(note.words for note in chart.notes) for chart in charts]
        needed = (
            whole
            if self.outcome.stop in ("all", "last")
            else weights @ list(map(_words_to_event, charts))
        )
        words = self.words * float(needed / whole if whole else 1)
        return self._option(words / self.settings.words_per_minute / 60, PERFECT, PERFECT)

    @cached_property
    def nlp_alone(self) -> Option:
        """At the threshold with the best F1 for patients."""
        found, curve = self.validation, self.validation.curves.get("patient")
        threshold = accuracy.best_f1_threshold(curve) if curve else found.threshold
        if len(self.thresholds) == 1:
            threshold = found.threshold
        point = accuracy.at_threshold(found.design, found.units["patient"], threshold)
        return self._option(0, point.sensitivity, point.specificity)._replace(threshold=threshold)

    @cached_property
    def screened(self) -> list[Option]:
        """From the highest threshold down."""
        return [self._screened(threshold) for threshold in self.thresholds]

    def _screened(self, threshold: float) -> Option:
        design, scored = self.validation.design, self.validation.scored
        cohort = self._cohort.reaching(threshold)
        flagged = scored.passages.score >= threshold
        outcome, sign = self.outcome, -1 if self.outcome.stop == Outcome.Stop.LAST else 1
        # Where a yes closes little, or the labels do not say where it is, all is taken to be read.
        stop = "first" if outcome.stop == Outcome.Stop.LAST else outcome.stop
        if (
            self.validation.is_upper_bound
            or (outcome.measure and outcome.wins == "exclusion")
            or (outcome.asks_date and outcome.stop == "first")
        ):
            stop = "all"
        order = "shuffled" if outcome.order == Outcome.Order.SHUFFLED else "earliest_first"
        sample, served = (
            replace(each, day=sign * each.day)
            for each in (scored.only(flagged), scored.only(flagged & ~self._is_copy))
        )
        first = cohort_reads(
            design, sample, served, replace(cohort, day=sign * cohort.day), stop, order
        )
        twice = 1 + self._read_twice
        value, low, high = (twice * (each or 0) for each in (first.value, first.low, first.high))
        reads = Estimate(value, low, high)
        hours = (reads.value or 0) * self.settings.seconds_per_passage / 3600
        sensitivity = screen_sensitivity(design, scored.passages, threshold).screened
        option = self._option(hours, sensitivity, PERFECT)
        return option._replace(threshold=threshold, flagged=len(cohort.score), reads=reads)


def _words_to_event(chart: ChartTruth) -> int:
    first = next((n for n, note in enumerate(chart.notes) if note.value), len(chart.notes))
    return sum(note.words for note in chart.notes[: first + 1])
