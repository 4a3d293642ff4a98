"""Trying a query on a random sample of the study's patients. Nothing here shows an arm or an id."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from abstraction.blinding import blinded
from abstraction.hours import ASSUMED_SECONDS, seconds_per_passage
from screening import suggestions
from screening.text.context import NoteText
from screening.text.passages import cut
from screening.text.phrases import Phrase
from screening.text.rules import RuleSet, rules_for
from screening.texts import with_text
from studies.batches import batched
from studies.models import Note, Outcome, Patient

SAMPLE_CHARACTERS = 5_000_000
# What fetching a note and a patient costs, as so many characters more.
_NOTE_COST, _PATIENT_COST = 1500, 500
# Past this many matches the sample ends early, to keep the answer quick.
ENOUGH_MATCHES = 4000
EXAMPLES, _AROUND = 15, 110


class Example(NamedTuple):
    before: str
    match: str
    after: str
    contexts: list[str]
    is_dropped: bool


@dataclass
class Tally:
    """What the terms found in the sample, and what that comes to in the whole study."""

    patients_in_study: int
    seconds_each: float
    pace_is_measured: bool
    sampled: int = 0
    notes: int = 0
    passages: int = 0
    patients: int = 0
    matches: int = 0
    contexts: Counter[str] = field(default_factory=Counter)
    by_term: Counter[str] = field(default_factory=Counter)
    examples: list[Example] = field(default_factory=list)
    misspellings: list[tuple[str, int]] = field(default_factory=list)
    neighbours: list[tuple[str, int]] = field(default_factory=list)

    @property
    def unmatched(self) -> list[str]:
        return [term for term, matches in self.by_term.items() if not matches]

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
    patients = outcome.study.patients.filter(enrolled=True).order_by("code")
    patients = patients.only("external_id", "index_date", "end_date", "study")
    for batch in batched(patients[:20_000].iterator(), max_rows=100):
        notes: dict[int, list[tuple[int, int]]] = {patient.pk: [] for patient in batch}
        windows = {p.pk: outcome.window(p.index_date, p.end_date) for p in batch}
        found = Note.objects.published().filter(patient__in=list(notes))
        rows = found.values_list("id", "patient", "date", "length", "columns")
        for pk, owner, day, length, columns in rows:
            if outcome.takes_note(windows[owner], day, columns):
                notes[owner].append((pk, length))
        for patient in batch:
            yield patient, [pk for pk, _ in notes[patient.pk]]
            size += _PATIENT_COST + sum(_NOTE_COST + length for _, length in notes[patient.pk])
            if size > SAMPLE_CHARACTERS:
                return


def try_terms(outcome: Outcome, terms: list[str]) -> Tally:
    """With the outcome's window, eligible notes, concepts and dropped contexts."""
    study, pace = outcome.study, seconds_per_passage(outcome)
    rules = rules_for(terms, outcome.concepts, outcome.cues)
    tally = Tally(study.patients.filter(enrolled=True).count(), pace or ASSUMED_SECONDS, bool(pace))
    seen: list[str] = []
    flagged: set[str] = set()
    tally.by_term = Counter(dict.fromkeys(terms, 0))
    for group in batched(_sample(outcome), lambda each: len(each[1]), limit=100):
        notes = Note.objects.filter(id__in=[pk for _, ids in group for pk in ids])
        texts = {pk: rest for pk, *rest in with_text(notes, "id", "columns")}
        for patient, ids in group:
            before, shown = tally.passages, len(tally.examples)
            for columns, text in map(texts.__getitem__, ids):
                # Searched as a reader would see it, or the counts would tell who has a masked word.
                note_type, text = (
                    blinded(study, patient.external_id, each)[0]
                    for each in (columns.get("note_type", ""), text)
                )
                # Two examples for each patient, so that one chart's copies do not fill the list.
                room = min(EXAMPLES, shown + 2) - len(tally.examples)
                flagged.update(_count(tally, outcome, rules, NoteText(text, note_type), room))
                seen.append(text)
            tally.sampled, tally.notes = tally.sampled + 1, tally.notes + len(ids)
            tally.patients += tally.passages > before
        if tally.matches > ENOUGH_MATCHES:
            break
    words = suggestions.vocabulary(seen)
    own = {word.lower() for phrase in rules.phrases for word in phrase.words}
    for term in study.mask_terms:  # nor is a slip in a masked word to be offered
        for near, _ in suggestions.misspellings([Phrase(tuple(term.split()))], words):
            own.add(near)
    tally.misspellings = [
        each for each in suggestions.misspellings(rules.phrases, words) if each[0] not in own
    ]
    tally.neighbours = suggestions.neighbours(suggestions.vocabulary(flagged), words, own)
    return tally


def _count(tally: Tally, outcome: Outcome, rules: RuleSet, note: NoteText, room: int) -> list[str]:
    """Adds one note to the tally, and returns its flagged passages."""
    text, spans = note.text, cut(note.text)
    mentions = list(rules.mentions(note, spans))
    # A match that a cut divides is a mention in two passages.
    for n, (start, end, term) in enumerate(sorted({each[1:] for each in mentions})):
        contexts = rules.context(note, start, end)
        tally.matches += 1
        tally.by_term[term] += 1
        tally.contexts.update(contexts)
        if n < room:
            before, after = text[max(0, start - _AROUND) : start], text[end : end + _AROUND]
            named = sorted(name.replace("_", " ") for name in contexts)
            is_dropped = not contexts.isdisjoint(outcome.drop)
            tally.examples.append(Example(before, text[start:end], after, named, is_dropped))
    if outcome.drop:  # the rest of a query is then weighed without the dropped words
        mentions = list(rules.mentions(note, spans, outcome.drop))
    flagged = {mention.passage for mention in mentions}
    tally.passages += len(flagged)
    return [text[slice(*spans[n])] for n in flagged]
