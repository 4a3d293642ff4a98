"""What a protocol makes of some patients' notes and verdicts. Nothing here writes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from abstraction.basis import NOT_ENROLLED, Basis
from abstraction.models import Chart, Protocol, Verdict
from abstraction.settling import GIVEN, Given, Settled, rule_of, settle, still_counting
from abstraction.shuffle import Flag, places
from screening.cohort import with_scores
from screening.packing import unpack
from screening.text.copies import copy_keys, wording, wordings_in
from screening.texts import with_text
from studies.models import Note, NoteText, Patient

SpanKey = tuple[int, int, int]


class Group(NamedTuple):
    """A flagged passage and its later copies."""

    flags: list[Flag]
    key: str
    predates: bool
    settled: Settled


@dataclass
class Survey:
    """An unsaved chart, and its flagged passages."""

    chart: Chart
    flags: list[Flag] = field(default_factory=list)
    verdicts: dict[SpanKey, list[Given]] = field(default_factory=dict)
    # The notes from before the window.
    earlier: list[int] = field(default_factory=list)

    def groups(self, *, find_copies: bool = True) -> list[Group]:
        """In order of date."""
        chart, protocol = self.chart, self.chart.protocol
        keys, older = [""] * len(self.flags), [False] * len(self.flags)
        if find_copies and protocol.marks_copies and len(self.flags) > (not self.earlier):
            keys, older = self._copies()
        together: dict[object, tuple[list[Flag], str, bool]] = {}
        for flag, key, predates in zip(self.flags, keys, older, strict=True):
            together.setdefault(key or flag, ([], key, predates))[0].append(flag)
        rule, groups = rule_of(protocol, chart.index_date, chart.end_date), []
        for flags, key, predates in together.values():
            given = sorted(each for flag in flags for each in self.verdicts.get(flag[:3], ()))
            counting = still_counting(protocol, rule, flags[0].date, predates, given)
            groups.append(Group(flags, key, predates, settle(protocol, counting)))
        chart.copies = len(self.flags) - len(groups)
        return groups

    def _copies(self) -> tuple[list[str], list[bool]]:
        notes = NoteText.objects.filter(pk__in={flag.note_id for flag in self.flags})
        texts = dict(notes.values_list("note", "text"))
        old = (
            wordings_in(text for (text,) in with_text(Note.objects.filter(id__in=self.earlier)))
            if self.earlier
            else set()
        )
        older = [wording(texts[f.note_id][f.start : f.end]) in old for f in self.flags]
        if not self.chart.protocol.merges_copies:
            return [""] * len(older), older
        return copy_keys([flag[:3] for flag in self.flags], texts), older

    def placed(self) -> Iterator[tuple[Group, int]]:
        groups = self.groups()
        return zip(groups, places(self.chart.protocol, [g.flags[0] for g in groups]), strict=True)


def survey(protocol: Protocol, patients: Sequence[Patient]) -> list[Survey]:
    ids = [patient.pk for patient in patients]
    notes = defaultdict(list)
    for note in _notes(protocol, ids):
        notes[note.patient_id].append(note)
    verdicts = _verdicts(protocol, ids)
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
        surveys.append(Survey(chart, verdicts=verdicts.get(patient.pk, {})))
        if not patient.enrolled:
            chart.obstacle = NOT_ENROLLED
        elif protocol.has_window and patient.index_date is None:
            chart.obstacle = Basis.NO_INDEX_DATE
        else:
            _add_notes(surveys[-1], protocol, notes[patient.pk])
    return surveys


def _notes(protocol: Protocol, patient_ids: list[int]) -> Any:
    notes = Note.objects.published().filter(patient__in=patient_ids).order_by("date", "id")
    return with_scores(notes, protocol.run_id, protocol.threshold).values_list(
        *("id", "patient_id", "external_id", "date", "words", "length", "passages", "packed"),
        "unreadable",
        *(["columns"] if protocol.eligible else []),
        named=True,
    )


def _add_notes(result: Survey, protocol: Protocol, notes: list[Any]) -> None:
    chart = result.chart
    window = protocol.window(chart.index_date, chart.end_date)
    for note in notes:
        if not protocol.takes_note(window, note.date, note.columns if protocol.eligible else {}):
            if window and note.date < window[0]:
                result.earlier.append(note.id)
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


def _verdicts(protocol: Protocol, patient_ids: list[int]) -> dict[int, dict[SpanKey, list[Given]]]:
    rows = Verdict.objects.filter(
        item__chart__outcome=protocol.outcome_id, item__chart__patient__in=patient_ids
    ).values_list("item__chart__patient", "item__note", "item__start", "item__end", *GIVEN)
    found: dict[int, dict[SpanKey, list[Given]]] = {}
    for row in rows:
        found.setdefault(row[0], {}).setdefault(row[1:4], []).append(Given(*row[4:]))
    return found
