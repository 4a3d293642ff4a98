"""A run's scores beside the truth about a sample, as arrays for the statistics."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from abstraction.sampling import joined_since, stratum_sizes, truth_of
from analysis.stats.accuracy import NEVER, Units
from analysis.stats.design import Bools, Design, Floats, Ints
from analysis.stats.workload import Passages
from screening.models import Run, TrainedModel
from screening.packing import as_array
from studies.models import AuditEntry, Choices, Note, Sample
from studies.refusal import Refusal
from studies.truth import ChartTruth, NoteTruth, read_in_turn
from studies.wording import count

LEVELS = ("passage", "note", "patient")


@dataclass(frozen=True)
class ReadSample:
    sample: Sample
    choices: Choices
    drawn: int
    # Those that are read, and that the estimates rest on.
    charts: list[ChartTruth]
    design: Design

    @cached_property
    def notes(self) -> list[tuple[int, NoteTruth]]:
        """Each with its patient's position."""
        return [(n, note) for n, chart in enumerate(self.charts) for note in chart.notes]

    @cached_property
    def has_event(self) -> Bools:
        return np.array([chart.has_event for chart in self.charts])

    @property
    def events(self) -> int:
        return int(self.has_event.sum())

    @property
    def unreadable(self) -> int:
        return sum(chart.has_unreadable_note for chart in self.charts)

    @cached_property
    def joined_since(self) -> int:
        return len(joined_since(self.sample))

    @cached_property
    def has_imported_labels(self) -> bool:
        return any(not note.readings for _, note in self.notes)

    @cached_property
    def had_another_codebook(self) -> bool:
        """For any of its readings, or at its draw if it has none. Its readers see the draft's."""
        outcome = self.sample.outcome
        entries = AuditEntry.objects.filter(
            study=outcome.study_id,
            action__in=("outcome.created", "outcome.changed"),
            details__outcome=outcome.key,
            details__has_key="codebook",
        )
        drafts = list(entries.order_by("id"))
        saved = [each.at for each in drafts]
        times = [at for _, note in self.notes for at in note.read_at] or [self.sample.created_at]
        used = {bisect_right(saved, at) for at in times} - {0}
        return any(drafts[n - 1].details["codebook"] != self.choices.codebook for n in used)

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """Those at which every event's place is known. Imported labels may not name a passage."""
        if any(c.label and not any(note.value for note in c.notes) for c in self.charts):
            return LEVELS[2:]
        return LEVELS[any(note.value and not note.marks for _, note in self.notes) :]


def read_sample(sample: Sample, choices: Choices) -> ReadSample:
    everyone = truth_of(sample, choices)
    charts = read_in_turn(everyone)
    strata = [chart.member.stratum for chart in charts]
    read, sizes = Counter(strata), stratum_sizes(sample)
    needed = {n for n, size in enumerate(sizes) if size}
    if not needed or needed - {chart.member.stratum for chart in everyone}:
        raise Refusal(
            f"All who were drawn for a stratum of {sample.name.lower()} have left the study. "
            "Draw a new one."
        )
    if needed - read.keys():
        raise Refusal(
            f"Too little of {sample.name.lower()} is read yet: "
            f"{sum(chart.is_read for chart in everyone):,} of {count(len(everyone), 'chart')}."
        )
    weights = [sizes[n] / read[n] for n in strata]
    design = Design(np.array(strata), np.array(weights))
    return ReadSample(sample, choices, len(everyone), charts, design)


@dataclass(frozen=True)
class ScoredSample:
    read: ReadSample
    run: Run
    passages: Passages
    # Each passage's position in the sample's notes, or -1 if it has none, and its span there.
    note: Ints
    spans: Ints

    def units(self, level: str) -> Units:
        """A note or a patient scores as its highest passage, and is true if any passage is."""
        if level == "passage":
            return Units(self.passages.patient, self.passages.label, self.passages.score)
        owners = np.array([n for n, _ in self.read.notes], dtype=int)
        if level == "patient":
            owners = np.arange(len(self.read.charts))
        group = self.note if level == "note" else self.passages.patient
        score, label = np.full(len(owners), float(NEVER)), np.zeros(len(owners), dtype=bool)
        np.maximum.at(score, group, self.passages.score)
        label[group[self.passages.label]] = True
        return Units(owners, label, score)

    def among(self, patients: Bools) -> Passages:
        return self.only(patients[self.passages.patient])

    def only(self, kept: Bools) -> Passages:
        return replace(self.passages, **{k: v[kept] for k, v in vars(self.passages).items()})


def scored_sample(read: ReadSample, run: Run) -> ScoredSample:
    _check_unseen(read, run)
    notes = Note.objects.filter(patient__in=read.sample.members.values("patient"))
    packed: dict[int, Any] = dict(run.scores.filter(note__in=notes).values_list("note", "packed"))
    if missing := sum(note.id not in packed for _, note in read.notes):
        raise Refusal(f"It has no scores for {count(missing, 'note')} of the sample.")
    # Columns: patient, note, day, start, end, label, score.
    parts = [
        _rows(patient, n, note, packed[note.id]) for n, (patient, note) in enumerate(read.notes)
    ]
    rows = np.concatenate([np.empty((0, 7)), *parts])
    for patient in np.setdiff1d(np.flatnonzero(read.has_event), rows[rows[:, 5] > 0, 0]):
        own = np.flatnonzero(rows[:, 0] == patient)
        if len(own):
            rows[own[rows[own, 6].argmax()], 5] = 1
        else:
            rows = np.vstack([rows, [patient, -1, 0, 0, 0, 1, NEVER]])
    whole = rows[:, :6].astype(int)
    passages = Passages(whole[:, 0], whole[:, 2], whole[:, 5] > 0, rows[:, 6])
    return ScoredSample(read, run, passages, whole[:, 1], whole[:, 3:5])


def _rows(patient: int, position: int, note: NoteTruth, packed: bytes) -> Floats:
    """Where a label does not name its passage, the highest is taken, which flatters the screen."""
    scored = as_array(packed)
    rows = np.zeros((len(scored), 7))
    rows[:, :3] = patient, position, note.date.toordinal()
    rows[:, 3], rows[:, 4], rows[:, 6] = scored["start"], scored["end"], scored["score"]
    for start, end in note.marks:
        touched = (rows[:, 3] < end) & (start < rows[:, 4])
        rows[touched, 5] = 1
        if not touched.any():  # imported scores need not cover the note
            rows = np.vstack([rows, [*rows[0, :3], start, end, 1, NEVER]])
    if note.value and not note.marks:
        rows[rows[:, 6].argmax(), 5] = 1
    return rows


def _check_unseen(read: ReadSample, run: Run) -> None:
    taught = TrainedModel.patients.through.objects.filter(
        trainedmodel=run.recipe.get("model", 0), patient__sampled__sample=read.sample
    )
    if seen := taught.count():
        raise Refusal(
            f"It was trained on {count(seen, 'patient')} of this sample, which therefore cannot "
            "validate it. Draw a new validation sample."
        )
