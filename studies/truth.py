"""What whole-chart reading and imported labels say about the patients of a sample."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import takewhile

from django.db.models import QuerySet
from django.utils.dateparse import parse_date

from studies.models import (
    Choices,
    Import,
    Label,
    Note,
    Outcome,
    Patient,
    Reading,
    RosterChange,
    Sample,
    SampledPatient,
)

NEARLY_ALL = 0.9
Marks = list[tuple[int, int]]
# A patient's index and end dates.
Dates = tuple[date | None, date | None]


@dataclass(frozen=True)
class Restarts:
    """When the review began afresh, with another codebook or a reread, as one sample sees it."""

    sample: Sample
    times: Sequence[datetime] = ()

    @property
    def since(self) -> datetime | None:
        """An audit takes no reading or label from before the last restart that it follows."""
        earlier = [each for each in self.times if each <= self.sample.created_at]
        return max(earlier, default=None) if self.sample.purpose == Sample.Purpose.AUDIT else None

    def after(self, settled: datetime) -> datetime | None:
        """The one that makes final what was settled for the sample at this time."""
        start = max(settled, self.sample.created_at)
        return min((each for each in self.times if each > start), default=None)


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
    # When each reading that counts was made.
    read_at: list[datetime] = field(default_factory=list)
    # Readings from then on are a later audit's, and leave this answer as it is.
    final_at: datetime | None = None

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

    @property
    def dates(self) -> Dates:
        return self.member.patient.index_date, self.member.patient.end_date

    def window(self, choices: Choices) -> tuple[date, date] | None:
        return choices.window(*self.dates)

    @property
    def is_read(self) -> bool:
        return all(note.value is not None for note in self.notes)

    @property
    def has_event(self) -> bool:
        return bool(self.label) or any(note.value for note in self.notes)


def charts_of(
    sample: Sample,
    choices: Choices,
    members: Sequence[SampledPatient] | None = None,
    restarts: Restarts | None = None,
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

    restarts = restarts or Restarts(sample)
    _add_labels(sample, choices, restarts, patients, charts, notes)
    _add_readings(sample, restarts, patients, notes)
    return list(charts.values())


def _add_labels(
    sample: Sample,
    choices: Choices,
    restarts: Restarts,
    patients: QuerySet[Patient],
    charts: dict[int, ChartTruth],
    notes: dict[int, NoteTruth],
) -> None:
    sources = Import.objects.filter(
        study=sample.outcome.study_id, kind=Import.Kind.LABELS, published=True
    )
    if restarts.since:
        sources = sources.filter(created_at__gte=restarts.since)
    found = list(sources.values_list("id", "scope", "created_at"))
    if not found:
        return
    scopes = {pk: Outcome(**scope or choices.scope()) for pk, scope, _ in found}
    final = {pk: restarts.after(at) for pk, _, at in found}
    labels = Label.objects.filter(outcome=sample.outcome_id, source__in=list(scopes))
    labels = labels.filter(patient__in=patients).order_by("id")
    fields = ("patient", "note", "start", "end", "value", "onset_date", "source")
    of_patients: dict[int, tuple[bool, date | None, int | None]] = {}
    for label in labels.values_list(*fields, named=True):
        if label.note is None:
            of_patients[label.patient] = label.value, label.onset_date, label.source
        elif label.note in notes and label.start is None:
            notes[label.note].value, notes[label.note].final_at = label.value, final[label.source]
        elif label.note in notes and label.value:
            notes[label.note].marks.append((label.start or 0, label.end or 0))
    overwritten = _overwritten_dates(patients, min(scopes))
    for owner, chart in charts.items():
        value, onset, source = of_patients.get(owner, (False, None, sample.source_id))
        if source in scopes:
            dates = next((old for by, old in overwritten[owner] if by > source), chart.dates)
            for note in _apply_label(chart, choices, value, onset, scopes[source], dates):
                if note.source < source and note.value is None:
                    note.value, note.final_at = False, final[source]
        for note in chart.notes:
            if note.value is not None:
                note.value = bool(note.value or note.marks)


def _overwritten_dates(
    patients: QuerySet[Patient], after: int
) -> defaultdict[int, list[tuple[int, Dates]]]:
    """Each patient's earlier dates, in order, with the import that took their place.

    A first index date is no change: a label that came before it was meant for it.
    """
    changes = RosterChange.objects.filter(
        patient__in=patients, source__gt=after, source__published=True
    )
    found = defaultdict(list)
    for patient, source, old in changes.order_by("id").values_list("patient", "source", "before"):
        if old["index_date"]:
            dates = parse_date(old["index_date"]), parse_date(old["end_date"] or "")
            found[patient].append((source, dates))
    return found


def _add_readings(
    sample: Sample, restarts: Restarts, patients: QuerySet[Patient], notes: dict[int, NoteTruth]
) -> None:
    """What readers have settled takes the place of a label."""
    rows = readings_for(restarts).filter(note__patient__in=patients)
    decided = {}
    for pk, user, marks, decides, at in rows.values_list("note", "user", "marks", "decides", "at"):
        note = notes.get(pk)
        if note is None or (note.final_at and at >= note.final_at):
            continue
        note.read_at.append(at)
        if decides:
            decided[pk] = list(map(tuple, marks))
        else:
            note.readings[user] = list(map(tuple, marks))
        _settle(note, sample.readers, decided.get(pk))
        note.final_at = None if note.value is None else restarts.after(at)


def readings_for(restarts: Restarts) -> QuerySet[Reading]:
    """Those of the outcome that are recent enough for the sample, in order."""
    readings = Reading.objects.filter(outcome=restarts.sample.outcome_id).order_by("id")
    return readings.filter(at__gte=restarts.since) if restarts.since else readings


def _apply_label(
    chart: ChartTruth, now: Choices, value: bool, onset: date | None, then: Choices, dates: Dates
) -> list[NoteTruth]:
    """Returns the notes that a whole chart's label speaks for: those that counted at its import."""
    window, earlier = chart.window(now), then.window(*dates)
    if value and not any(note.value or note.marks for note in chart.notes):
        if onset and window and onset > window[1]:
            value = False
        elif onset and window and onset < window[0]:
            return []  # a later event may lie inside today's window, so the chart must be read
        elif not onset and (now.scope(), window) != (then.scope(), earlier):
            return []  # the event may lie outside today's window, so the chart must be read
    chart.label = value
    return [note for note in chart.notes if then.takes_note(earlier, note.date, note.columns)]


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
    A chart with no notes is finished from the start, and so shows no progress.
    """
    strata = defaultdict(list)
    for chart in charts:
        strata[chart.member.stratum].append(chart)
    usable: list[ChartTruth] = []
    for group in strata.values():
        done = [chart.is_read for chart in group if chart.notes]
        in_turn = list(takewhile(lambda chart: chart.is_read, group))
        if sum(done) >= NEARLY_ALL * len(done):
            usable += [chart for chart in group if chart.is_read]
        elif any(chart.notes for chart in in_turn):
            usable += in_turn
    return usable
