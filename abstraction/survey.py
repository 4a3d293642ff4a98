"""What a protocol makes of some patients' notes and verdicts. Nothing here writes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import BinaryField, Case, F, FilteredRelation, Q, When

from abstraction.basis import NOT_ENROLLED, Basis
from abstraction.charts import settled_answer
from abstraction.models import Chart, Protocol, Verdict
from abstraction.shuffle import Flag, places
from screening.packing import unpack
from studies.models import Note, Patient

SpanKey = tuple[int, int, int]


@dataclass
class Survey:
    """An unsaved chart, and its flagged passages with their places and answers."""

    chart: Chart
    flags: list[Flag] = field(default_factory=list)
    answers: dict[SpanKey, str] = field(default_factory=dict)

    def passages(self) -> Iterator[tuple[Flag, int, str]]:
        for flag, place in zip(self.flags, places(self.chart.protocol, self.flags), strict=True):
            yield flag, place, self.answers.get(flag[:3], "")


def survey(protocol: Protocol, patients: Sequence[Patient]) -> list[Survey]:
    ids = [patient.pk for patient in patients]
    notes = defaultdict(list)
    for note in _notes(protocol, ids):
        notes[note.patient_id].append(note)
    answers = _answers(protocol, ids)
    surveys = []
    for patient in patients:
        chart = Chart(
            outcome_id=protocol.outcome_id,
            patient_id=patient.pk,
            protocol=protocol,
            revision=patient.revision,
            index_date=patient.index_date,
            end_date=patient.end_date,
        )
        surveys.append(Survey(chart, answers=answers))
        if not patient.enrolled:
            chart.obstacle = NOT_ENROLLED
        elif protocol.has_window and patient.index_date is None:
            chart.obstacle = Basis.NO_INDEX_DATE
        else:
            _add_notes(surveys[-1], protocol, notes[patient.pk])
    return surveys


def _notes(protocol: Protocol, patient_ids: list[int]) -> Any:
    flagging = When(scored__top_score__gte=protocol.threshold, then=F("scored__packed"))
    return (
        Note.objects.published()
        .filter(patient__in=patient_ids)
        .annotate(
            scored=FilteredRelation("scores", condition=Q(scores__run=protocol.run_id)),
            passages=F("scored__passages"),
            packed=Case(flagging, output_field=BinaryField()),
        )
        .order_by("date", "id")
        .values_list(
            *("id", "patient_id", "external_id", "date", "words", "length", "passages", "packed"),
            "unreadable",
            *(["columns"] if protocol.eligible else []),
            named=True,
        )
    )


def _add_notes(result: Survey, protocol: Protocol, notes: list[Any]) -> None:
    chart = result.chart
    window = protocol.window(chart.index_date, chart.end_date)
    for note in notes:
        if not protocol.takes_note(window, note.date, note.columns if protocol.eligible else {}):
            continue
        if note.unreadable:
            chart.obstacle = chart.obstacle or Basis.UNREADABLE
        elif not note.words:
            continue
        if note.words and note.passages is None:
            chart.obstacle = Basis.UNSCREENED
        for start, end, score in unpack(note.packed or b""):
            if score >= protocol.threshold:
                words = chart.words + note.words * end // note.length
                result.flags.append(
                    Flag(note.id, start, end, note.date, score, words, note.external_id)
                )
        chart.notes += 1
        chart.passages += note.passages or 0
        chart.words += note.words


def _answers(protocol: Protocol, patient_ids: list[int]) -> dict[SpanKey, str]:
    verdicts = Verdict.objects.filter(
        item__chart__outcome=protocol.outcome_id, item__chart__patient__in=patient_ids
    ).values_list("item__note", "item__start", "item__end", "protocol__version", "answer")
    history = defaultdict(list)
    for note_id, start, end, version, answer in verdicts.order_by("id"):
        history[note_id, start, end].append((version, answer))
    return {span: settled_answer(protocol, given) for span, given in history.items()}
