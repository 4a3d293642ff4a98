"""What each threshold would cost, and what the trial could then detect."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Sum

from abstraction.hours import ASSUMED_SECONDS, seconds_per_passage
from abstraction.second_reads import share_read_twice
from analysis.stats import accuracy
from analysis.stats.estimate import Estimate, cannot
from analysis.stats.power import Plan, detectable_difference
from analysis.stats.workload import screen_sensitivity
from analysis.validation import Validation
from studies.models import Outcome, Sample
from studies.truth import ChartTruth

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
    """`load` is from `cohort_load`."""

    def __init__(
        self, outcome: Outcome, validation: Validation, settings: Settings, load: dict[str, Any]
    ) -> None:
        self.outcome, self.validation, self.settings = outcome, validation, settings
        self.words, self.unscored, self._steps = load["words"], load["unscored"], load["steps"]
        self.thresholds = [step[0] for step in self._steps]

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
        stops_early = self.outcome.stop not in ("all", "last")
        needed = weights @ list(map(_words_to_event, charts)) if stops_early else whole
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
        twice = 1 + share_read_twice(self.outcome)
        return [
            self._screened(threshold, flagged, Estimate(*(twice * each for each in first_reads)))
            for threshold, flagged, first_reads in self._steps
        ]

    def _screened(self, threshold: float, flagged: int, reads: Estimate) -> Option:
        design, scored = self.validation.design, self.validation.scored
        hours = (reads.value or 0) * self.settings.seconds_per_passage / 3600
        sensitivity = screen_sensitivity(design, scored.passages, threshold).screened
        option = self._option(hours, sensitivity, PERFECT)
        return option._replace(threshold=threshold, flagged=flagged, reads=reads)


def _words_to_event(chart: ChartTruth) -> int:
    first = next((n for n, note in enumerate(chart.notes) if note.value), len(chart.notes))
    return sum(note.words for note in chart.notes[: first + 1])
