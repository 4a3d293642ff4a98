"""Trying a query on a random sample of the study's patients. Nothing here shows an arm or an id."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Sum

from abstraction.blinding import blinded, masked
from abstraction.models import Activity, Verdict
from screening import suggestions
from screening.text.context import NoteText
from screening.text.passages import cut
from screening.text.rules import RuleSet, rules_for
from screening.text.spans import Span
from screening.texts import with_text
from studies.batches import batched
from studies.models import Note, Outcome, Patient

SAMPLE_CHARACTERS = 8_000_000
# Past this many matches the sample ends with the patient at hand, to keep the answer quick.
ENOUGH_MATCHES = 4000
EXAMPLES, _AROUND = 15, 110
# Lee et al. took 34.3 hours for 7,494 passages.
ASSUMED_SECONDS = 16.5


class Example(NamedTuple):
    before: str
    match: str
    after: str
    contexts: list[str]
    is_dropped: bool


@dataclass
class Trial:
    patients_in_study: int
    seconds_each: float
    pace_is_measured: bool
    sampled: int = 0
    notes: int = 0
    passages: int = 0
    patients: int = 0
    matches: int = 0
    contexts: Counter[str] = field(default_factory=Counter)
    examples: list[Example] = field(default_factory=list)
    misspellings: list[tuple[str, int]] = field(default_factory=list)
    neighbours: list[tuple[str, int]] = field(default_factory=list)

    def scaled(self, number: int) -> int:
        return round(number * self.patients_in_study / max(1, self.sampled))

    @property
    def passages_in_study(self) -> int:
        return self.scaled(self.passages)

    @property
    def patients_flagged(self) -> int:
        return self.scaled(self.patients)

    @property
    def hours(self) -> float:
        return self.passages_in_study * self.seconds_each / 3600


def _sample(outcome: Outcome) -> Iterator[tuple[Patient, list[int]]]:
    """Whole patients, in the order of their random codes, with their notes that count."""
    size = 0
    patients = outcome.study.patients.filter(enrolled=True).order_by("code")[:20_000]
    for batch in batched(
        patients.only("external_id", "index_date", "end_date", "study").iterator(), max_rows=100
    ):
        notes: dict[int, list[tuple[int, int]]] = {patient.pk: [] for patient in batch}
        windows = {p.pk: outcome.window(p.index_date, p.end_date) for p in batch}
        found = Note.objects.published().filter(patient__in=list(notes))
        for pk, patient, day, length, columns in found.values_list(
            "id", "patient", "date", "length", "columns"
        ):
            window = windows[patient]
            if (not window or window[0] <= day <= window[1]) and outcome.is_eligible(columns):
                notes[patient].append((pk, length))
        for patient in batch:
            yield patient, [pk for pk, _ in notes[patient.pk]]
            size += (
                sum(length + 1500 for _, length in notes[patient.pk]) + 500
            )  # each has a cost of its own
            if size > SAMPLE_CHARACTERS:
                return


def _pace(outcome: Outcome) -> float | None:
    seconds = outcome.time.filter(activity=Activity.REVIEW).aggregate(s=Sum("seconds", default=0))[
        "s"
    ]
    reads = Verdict.objects.filter(outcome=outcome, kind=Verdict.Kind.READ).count()
    return float(seconds) / reads if seconds and reads >= 30 else None


def try_terms(outcome: Outcome, terms: list[str]) -> Trial:
    """With the outcome's window, eligible notes, concepts and dropped contexts."""
    study, rules, pace = (
        outcome.study,
        rules_for(terms, outcome.concepts, outcome.cues),
        _pace(outcome),
    )
    trial = Trial(study.patients.filter(enrolled=True).count(), pace or ASSUMED_SECONDS, bool(pace))
    sample = list(_sample(outcome))
    wanted = [pk for _, notes in sample for pk in notes]
    texts = {
        pk: (text, columns.get("note_type", ""))
        for ids in batched(wanted)
        for pk, columns, text in with_text(Note.objects.filter(id__in=ids), "id", "columns")
    }
    flagged_texts: list[str] = []
    for patient, notes in sample:
        before, shown = trial.passages, len(trial.examples)
        for pk in notes:
            note = NoteText(*texts[pk])
            # Two examples for each patient, so that one chart's copies do not fill the list.
            room = min(EXAMPLES, shown + 2) - len(trial.examples)
            flagged_texts += _count(trial, outcome, rules, patient, note, room)
        trial.sampled, trial.notes = trial.sampled + 1, trial.notes + len(notes)
        trial.patients += trial.passages > before
        if trial.matches > ENOUGH_MATCHES:
            break
    words = suggestions.vocabulary(text for text, _ in texts.values())
    own = {word.lower() for phrase in rules.phrases for word in phrase.words}
    nearby = suggestions.vocabulary(set(flagged_texts))

    def unmasked(found: list[tuple[str, int]]) -> list[tuple[str, int]]:
        hidden = " ".join([*study.mask_terms, *study.arms]).lower()
        return [(w, n) for w, n in found if masked(study, w)[0] == w and w not in hidden]

    trial.misspellings = unmasked(suggestions.misspellings(rules.phrases, words))
    trial.neighbours = unmasked(suggestions.neighbours(nearby, words, own))
    return trial


def _count(
    trial: Trial, outcome: Outcome, rules: RuleSet, patient: Patient, note: NoteText, room: int
) -> list[str]:
    """Adds one note to the trial, and returns its flagged passages."""
    spans = cut(note.text)
    in_context = list(rules.in_context(note, spans))
    if not in_context and not outcome.drop:
        return []
    flagged = {mention.passage for mention in rules.mentions(note, spans, outcome.drop)}
    trial.passages, trial.matches = trial.passages + len(flagged), trial.matches + len(in_context)
    for n, ((start, end, _), contexts) in enumerate(in_context):
        trial.contexts.update(contexts)
        if n < room and (example := _example(outcome, patient, note, (start, end), contexts)):
            trial.examples.append(example)
    return [note.text[slice(*spans[n])] for n in flagged]


def _example(
    outcome: Outcome, patient: Patient, note: NoteText, span: Span, contexts: set[str]
) -> Example | None:
    text, (start, end) = blinded(outcome.study, patient.external_id, note.text, span)
    if start == end:  # the match was a masked word
        return None
    before, after = text[max(0, start - _AROUND) : start], text[end : end + _AROUND]
    named = sorted(name.replace("_", " ") for name in contexts)
    return Example(before, text[start:end], after, named, not contexts.isdisjoint(outcome.drop))
