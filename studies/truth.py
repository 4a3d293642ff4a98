"""What whole-chart reading and imported labels say about the patients of a sample."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import takewhile

from django.db.models import QuerySet

from studies.models import (
    Choices,
    Import,
    Label,
    Note,
    Outcome,
    Patient,
    Reading,
    Sample,
    SampledPatient,
)

NEARLY_ALL = 0.9
Marks = list[tuple[int, int]]


@dataclass
class NoteTruth:
    id: int
    date: date
    words: int
    columns: dict[str, str]
    # The import that brought it.
    source: int
    # None until it is settled. A true note with no marks has a label for the whole note.
    value: bool | None = None
    marks: Marks = field(default_factory=list)
    # Each reader's own marks.
    readings: dict[int, Marks] = field(default_factory=dict)
    is_disputed: bool = False

    @property
    def note_type(self) -> str:
        return self.columns.get("note_type", "")


@dataclass
class ChartTruth:
    member: SampledPatient
    # Those that count, in order of date.
    notes: list[NoteTruth] = field(default_factory=list)
    has_unreadable_note: bool = False
    # An imported label for the patient.
    label: bool | None = None

    def window(self, choices: Choices) -> tuple[date, date] | None:
        return choices.window(self.member.patient.index_date, self.member.patient.end_date)

    @property
    def is_read(self) -> bool:
        return all(note.value is not None for note in self.notes)

    @property
    def has_event(self) -> bool:
        return bool(self.label) or any(note.value for note in self.notes)


def charts_of(
    sample: Sample, choices: Choices, members: Sequence[SampledPatient] | None = None
) -> list[ChartTruth]:
    """Of the members who are still in the cohort, under this window and these eligible notes."""
    drawn = sample.members.filter(patient__enrolled=True).select_related("patient")
    charts = {each.patient_id: ChartTruth(each) for each in (members or drawn)}
    patients = Patient.objects.filter(sampled__sample=sample)
    patients = patients.filter(id__in=list(charts)) if members else patients
    fields = ("id", "patient", "date", "words", "columns", "unreadable", "source")
    found = Note.objects.in_use().filter(patient__in=patients).order_by("date", "id")
    notes = {}
    for pk, owner, day, words, columns, unreadable, source in found.values_list(*fields):
        chart = charts[owner]
        if choices.takes_note(chart.window(choices), day, columns):
            chart.has_unreadable_note |= bool(unreadable)
            if words:
                notes[pk] = NoteTruth(pk, day, words, columns, source)
                chart.notes.append(notes[pk])

    _add_labels(sample, choices, patients, charts, notes)
    _add_readings(sample, patients, notes)
    return list(charts.values())


def _add_labels(
    sample: Sample,
    choices: Choices,
    patients: QuerySet[Patient],
    charts: dict[int, ChartTruth],
    notes: dict[int, NoteTruth],
) -> None:
    labels = Label.objects.filter(outcome=sample.outcome_id, source__published=True)
    labels = labels.filter(patient__in=patients).order_by("id")
    fields = ("patient", "note", "start", "end", "value", "onset_date", "source")
    of_patients: dict[int, tuple[bool, date | None, int | None]] = {}
    for label in labels.values_list(*fields, named=True):
        if label.note is None:
            of_patients[label.patient] = label.value, label.onset_date, label.source
        elif label.note in notes and label.start is None:
            notes[label.note].value = label.value
        elif label.note in notes and label.value:
            notes[label.note].marks.append((label.start or 0, label.end or 0))
    sources = Import.objects.filter(study=sample.outcome.study_id, kind=Import.Kind.LABELS)
    scopes = {
        pk: Outcome(**scope or choices.scope()) for pk, scope in sources.values_list("id", "scope")
    }
    for owner, chart in charts.items():
        value, onset, source = of_patients.get(owner, (False, None, sample.source_id))
        if source:
            _apply_label(chart, choices, value, onset, source, scopes[source])
        for note in chart.notes:
            if note.value is not None:
                note.value = bool(note.value or note.marks)


def _add_readings(sample: Sample, patients: QuerySet[Patient], notes: dict[int, NoteTruth]) -> None:
    """What readers have settled takes the place of a label."""
    readings = Reading.objects.filter(outcome=sample.outcome_id, note__patient__in=patients)
    rows = readings.order_by("id").values_list("note", "user", "marks", "decides")
    decided = {}
    for pk, user, marks, decides in rows:
        if decides:
            decided[pk] = list(map(tuple, marks))
        elif pk in notes:
            notes[pk].readings[user] = list(map(tuple, marks))
    for note in notes.values():
        _settle(note, sample.readers, decided.get(note.id))


def _apply_label(
    chart: ChartTruth, now: Choices, value: bool, onset: date | None, source: int, then: Choices
) -> None:
    """A whole chart's label settles the notes that were there, and counted, at its import."""
    window = chart.window(now)
    if value and not any(note.value or note.marks for note in chart.notes):
        if onset and window and onset > window[1]:
            value = False
        elif onset and window and onset < window[0]:
            return  # a later event may lie inside today's window, so the chart must be read
        elif not onset and now.scope() != then.scope():
            return  # the event may lie outside today's window, so the chart must be read
    chart.label = value
    for note in chart.notes:
        if note.source < source and then.takes_note(chart.window(then), note.date, note.columns):
            note.value = bool(note.value)


def _settle(note: NoteTruth, readers: int, decision: Marks | None) -> None:
    """Readers who agree that a note records the event need not agree on every passage."""
    given = list(note.readings.values()) if decision is None else [decision]
    if decision is not None or len(given) >= readers:
        note.is_disputed = len(set(map(bool, given))) > 1
        note.marks = sorted({mark for marks in given for mark in marks})
        note.value = None if note.is_disputed else bool(note.marks)


def read_in_turn(charts: Sequence[ChartTruth]) -> list[ChartTruth]:
    """Each stratum's charts up to its first unfinished one, until nearly all are finished.

    Short charts are finished sooner, so early on the finished ones are no random sample.
    """
    strata = defaultdict(list)
    for chart in charts:
        strata[chart.member.stratum].append(chart)
    usable: list[ChartTruth] = []
    for group in strata.values():
        finished = [chart for chart in group if chart.is_read]
        is_nearly_done = len(finished) >= NEARLY_ALL * len(group)
        usable += finished if is_nearly_done else takewhile(lambda c: c.is_read, group)
    return usable
