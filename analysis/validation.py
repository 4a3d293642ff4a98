"""How well a scorer does on a validation sample."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from django.db.models import QuerySet

from abstraction.sampling import truth_of
from analysis.scored_sample import ScoredSample, read_sample, scored_sample
from analysis.stats import accuracy
from analysis.stats.accuracy import NO_EVENT, Accuracy, Curve, Units
from analysis.stats.design import Bools, ratio
from analysis.stats.estimate import Estimate
from analysis.stats.workload import Sensitivities, screen_sensitivity
from screening.models import Run
from studies.models import Choices, Outcome, Sample
from studies.refusal import Refusal, about
from studies.strata import roster_groups
from studies.truth import read_in_turn

AIMS = (0.7, 0.8, 0.9)
MOST_RUNS = 4


class Level(NamedTuple):
    name: str
    units: int
    true: int
    auc: Estimate
    average_precision: Estimate
    # At the chosen threshold, and at those that reach each aim.
    points: list[tuple[str, Accuracy]]


class Row(NamedTuple):
    """One scorer or one subgroup, at patient level."""

    name: str
    patients: int = 0
    events: int = 0
    auc: Estimate | None = None
    screened: Estimate | None = None
    specificity: Estimate | None = None
    # Its AUC less that of the scorer under validation.
    difference: Estimate | None = None
    refusal: str = ""


class Validation:
    def __init__(self, scored: ScoredSample, threshold: float) -> None:
        self.scored, self.threshold = scored, threshold
        self.read, self.design = scored.read, scored.read.design

    @cached_property
    def units(self) -> dict[str, Units]:
        return {name: self.scored.units(name) for name in self.read.levels}

    @cached_property
    def curves(self) -> dict[str, Curve]:
        curves = {name: accuracy.curve(self.design, each) for name, each in self.units.items()}
        return {name: curve for name, curve in curves.items() if curve}

    @cached_property
    def levels(self) -> list[Level]:
        return [self._level(name, units) for name, units in self.units.items()]

    def _level(self, name: str, units: Units) -> Level:
        thresholds = {self.threshold: "Chosen"}
        if curve := self.curves.get(name):
            for aim in reversed(AIMS):
                if curve.sensitivity[-1] >= aim - 1e-9:
                    thresholds.setdefault(accuracy.threshold_for(curve, aim), f"For {aim:.0%}")
            thresholds.setdefault(accuracy.best_f1_threshold(curve), "Best F1")
        if self.threshold:
            thresholds.pop(0, None)  # flagging everything is no screen
        return Level(
            name,
            len(units.label),
            int(units.label.sum()),
            accuracy.auc(self.design, units),
            accuracy.average_precision(self.design, units),
            [
                (words, accuracy.at_threshold(self.design, units, threshold))
                for threshold, words in sorted(thresholds.items(), reverse=True)
            ],
        )

    @cached_property
    def sensitivity(self) -> Sensitivities:
        return screen_sensitivity(self.design, self.scored.passages, self.threshold)

    @property
    def is_upper_bound(self) -> bool:
        """Of screened review's sensitivity, where labels do not say which passage is the event."""
        return "passage" not in self.read.levels

    @cached_property
    def prevalence(self) -> Estimate:
        return ratio(self.design, self.read.has_event, np.ones(len(self.read.charts)))

    @cached_property
    def delays(self) -> list[int | None]:
        """For each patient whose event review would find, how many days late it would date it."""
        passages, days = self.scored.passages, []
        for kept in (passages.label, passages.label & (passages.score >= self.threshold)):
            days.append(np.full(len(self.read.charts), np.inf))
            np.minimum.at(days[-1], passages.patient[kept], passages.day[kept])
        return [int(b - a) if b < np.inf else None for a, b in zip(*days, strict=True)]

    @property
    def dated_late(self) -> Estimate:
        late, found = [bool(d) for d in self.delays], [d is not None for d in self.delays]
        none = "review would find no event in the sample" if self.read.events else NO_EVENT
        return ratio(self.design, late, found, none)

    @property
    def median_delay(self) -> float | None:
        return float(np.median(late)) if (late := list(filter(None, self.delays))) else None

    def _row(self, name: str, scored: ScoredSample, among: Bools | None = None) -> Row:
        kept = np.ones(len(self.read.charts), dtype=bool) if among is None else among
        whole = scored.units("patient")
        units = Units(whole.patient[kept], whole.label[kept], whole.score[kept])
        if not kept.any():
            return Row(name, refusal="The sample has none of these patients.")
        return Row(
            name,
            int(kept.sum()),
            int(units.label.sum()),
            accuracy.auc(self.design, units),
            screen_sensitivity(self.design, scored.among(kept), self.threshold).screened,
            accuracy.at_threshold(self.design, units, self.threshold).specificity,
        )

    @cached_property
    def subgroups(self) -> list[Row]:
        rows = []
        for column, values in roster_groups(self.read.sample.outcome.study).items():
            own = np.array([values[chart.member.patient_id] for chart in self.read.charts])
            rows += [
                self._row(f"{column}={value}", self.scored, own == value)
                for value in sorted(set(values.values()))
            ]
        return rows

    @cached_property
    def scorers(self) -> list[Row]:
        """This one, then the outcome's latest others."""
        rows, run = [self._row(self.scored.run.name, self.scored)], self.scored.run
        for other in runs_of(run.outcome).exclude(pk=run.pk)[: MOST_RUNS - 1]:
            try:
                scored = scored_sample(self.read, other)
            except Refusal as refusal:
                rows.append(Row(other.name, refusal=str(refusal)))
                continue
            gap = accuracy.auc_difference(
                self.design, scored.units("patient"), self.units["patient"]
            )
            rows.append(self._row(other.name, scored)._replace(difference=gap))
        return rows


def runs_of(outcome: Outcome) -> QuerySet[Run]:
    return outcome.runs.filter(published=True).order_by("-id")


def validation_samples(outcome: Outcome) -> QuerySet[Sample]:
    return outcome.samples.filter(purpose=Sample.Purpose.VALIDATION).order_by("-id")


def _usual(samples: list[Sample], choices: Choices) -> Sample:
    """The latest that has at least half as many charts read as the largest."""
    sizes = [len(read_in_turn(truth_of(sample, choices))) for sample in samples]
    return next(each for each, size in zip(samples, sizes, strict=True) if 2 * size >= max(sizes))


def validate(
    outcome: Outcome,
    run: Run | None,
    choices: Choices,
    sample: Sample | None = None,
    threshold: float | None = None,
) -> Validation:
    samples = [sample] if sample else list(validation_samples(outcome))
    if not samples:
        raise Refusal("There is no validation sample. Draw one under Samples, and have it read.")
    if run is None:
        raise Refusal(f"Screen the notes for '{outcome.name}' first.")
    read = read_sample(samples[0] if len(samples) == 1 else _usual(samples, choices), choices)
    with about(f"{run.name}: "):
        scored = scored_sample(read, run)
    return Validation(scored, choices.threshold if threshold is None else threshold)
