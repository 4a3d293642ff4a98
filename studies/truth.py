"""What whole-chart reading and imported labels say about the patients of a sample."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import takewhile

from studies.models import Choices, Label, Note, Patient, Reading, Sample, SampledPatient

Marks = list[tuple[int, int]]


@dataclass
class NoteTruth:
    id: int
    date: date
    words: int
    note_type: str
    # None until it is settled. A true note with no marks has a label for the whole note.
    value: bool | None = None
    marks: Marks = field(default_factory=list)
    # Each reader's own marks.
    readings: dict[int, Marks] = field(default_factory=dict)
    is_disputed: bool = False


@dataclass
class ChartTruth:
    member: SampledPatient
    # Those that count, in order of date.
    notes: list[NoteTruth] = field(default_factory=list)
    has_unreadable_note: bool = False
    # An imported label for the patient.
    label: bool | None = None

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
    notes, arrived = {}, {}
    for pk, owner, day, words, columns, unreadable, source in found.values_list(*fields):
        chart = charts[owner]
        window = choices.window(chart.member.patient.index_date, chart.member.patient.end_date)
        if choices.takes_note(window, day, columns):
            chart.has_unreadable_note |= bool(unreadable)
            if words:
                notes[pk], arrived[pk] = (
                    NoteTruth(pk, day, words, columns.get("note_type", "")),
                    source,
                )
                chart.notes.append(notes[pk])

    # The latest import that speaks for each patient's whole chart, and so for the notes before it.
    whole: defaultdict[int, int] = defaultdict(lambda: sample.source_id or 0)
    labels = Label.objects.filter(outcome=sample.outcome_id, source__published=True)
    rows = labels.filter(patient__in=patients).order_by("id")
    for owner, pk, start, end, value, source in rows.values_list(
        "patient", "note", "start", "end", "value", "source"
    ):
        if pk is None and owner in charts:
            charts[owner].label, whole[owner] = value, source
        elif pk in notes and start is None:
            notes[pk].value = bool(notes[pk].value) or value
        elif pk in notes and value and end:
            notes[pk].marks.append((start or 0, end))
    for owner, chart in charts.items():
        for note in chart.notes:
            if note.value is not None or arrived[note.id] < whole[owner]:
                note.value = bool(note.value or note.marks)

    readings = Reading.objects.filter(outcome=sample.outcome_id, note__patient__in=patients)
    decided = {}
    for pk, user, marks, decides in readings.order_by("id").values_list(
        "note", "user", "marks", "decides"
    ):
        if decides:
            decided[pk] = list(map(tuple, marks))
        elif pk in notes:
            notes[pk].readings[user] = list(map(tuple, marks))
    for note in notes.values():
        _settle(note, sample.readers, decided.get(note.id))
    return list(charts.values())


def _settle(note: NoteTruth, readers: int, decision: Marks | None) -> None:
    """Readers who agree that a note records the event need not agree on every passage."""
    given = list(note.readings.values()) if decision is None else [decision]
    if decision is not None or len(given) >= readers:
        note.is_disputed = len(set(map(bool, given))) > 1
        note.marks = sorted({mark for marks in given for mark in marks})
        note.value = None if note.is_disputed else bool(note.marks)


def read_in_turn(charts: Sequence[ChartTruth]) -> list[ChartTruth]:
    """Each stratum's charts up to its first unfinished one.

    Short charts are finished sooner, so all the finished ones would be no random sample.
    """
    strata = defaultdict(list)
    for chart in charts:
        strata[chart.member.stratum].append(chart)
    return [each for group in strata.values() for each in takewhile(lambda c: c.is_read, group)]
