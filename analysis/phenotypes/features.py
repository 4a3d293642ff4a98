"""Each patient's features: from codes, asserted mentions, utilisation, the roster and imports."""

import re
from collections import Counter, defaultdict
from collections.abc import Generator, Sequence
from contextlib import suppress
from datetime import date
from functools import cache
from typing import Any

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from screening.criteria.evaluating import Evidence
from screening.phenotype import FIRST_VISIT, LAST_VISIT, UTILISATION, Phenotype, plain_code
from screening.text.context import NoteText
from screening.text.passages import cut
from screening.text.rules import Mention, RuleSet
from screening.texts import with_text
from studies.importing.dates import BadDate, DateColumn
from studies.importing.fields import squeezed
from studies.importing.numbers import Marks, as_number
from studies.importing.records import MISSING
from studies.models import Code, Import, Note, Outcome, Patient
from studies.refusal import Refusal

Array = NDArray[Any]
CODE, NLP, OTHER = "code", "nlp", "other"
# A condition in the patient's past is still theirs, so a historical mention counts.
NOT_ASSERTED = ("negated", "hypothetical", "other_person")
_IMPORTED_KINDS = {NLP: re.compile("nlp|cui|mention"), CODE: re.compile("cod|icd|cpt|dx|proc")}
_MOST_LEVELS = 30


class Features:
    """Arrays have an entry for each patient, in order of key. `gather` fills them."""

    def __init__(self, outcome: Outcome, patients: QuerySet[Patient]) -> None:
        self.outcome, self._patients = outcome, patients
        self.phenotype = it = Phenotype(**outcome.phenotype)
        self.mentions = dict(it.mentions) or {term: term for term in outcome.terms}
        wanted = {*it.columns, *it.exact, *it.near, it.attested}
        rows = patients.order_by("id").values_list("id", "index_date", "end_date", "columns")
        ids, self._windows, undated = [], {}, []
        self.roster: dict[str, list[str]] = {name: [] for name in wanted}
        for pk, index_date, end_date, columns in rows.iterator(5000):
            ids.append(pk)
            undated.append(outcome.has_window and index_date is None)
            if outcome.has_window:
                self._windows[pk] = outcome.windows(index_date, end_date)[0]
            for name, values in self.roster.items():
                values.append(columns.get(name, ""))
        self.roster = {name: values for name, values in self.roster.items() if any(values)}
        self.ids, self.is_undated = np.array(ids, dtype=np.int64), np.array(undated, dtype=bool)
        through, self.is_unfinished = outcome.study.complete_through, np.zeros(len(ids), dtype=bool)
        if outcome.has_window and through:
            self.is_unfinished[:] = [bool(w and w[1] > through) for w in self._windows.values()]
        self._at = {pk: n for n, pk in enumerate(ids)}
        self.kinds = dict.fromkeys(it.codes, CODE) | dict.fromkeys(self.mentions, NLP)
        self.evidence: defaultdict[int, list[Evidence]] = defaultdict(list)
        # By feature, who has it in any context and at any date.
        self.touched: defaultdict[str, set[int]] = defaultdict(set)
        self.has_notes, self.is_unreadable = (np.zeros(len(ids), dtype=bool) for _ in range(2))
        self.has_row = np.ones(len(ids), dtype=bool)
        self.remarks: list[str] = []
        self._days: defaultdict[int, set[int]] = defaultdict(set)
        self._tables: list[tuple[dict[str, int], Array, Array]] = []

    def gather(self, *, all_notes: bool = False) -> Generator[float, None, None]:
        """Yields the share done. Only with `all_notes` does `touched` cover the mentions."""
        self._add_codes()
        yield from self._add_notes(all_notes)
        self.kinds[UTILISATION] = OTHER
        self._add_tables()

    def is_blank(self) -> Array:
        """Who has no note, code or imported row to go by."""
        found = ~self.has_row if self._tables else np.ones(len(self.ids), dtype=bool)
        found[list(self._days)] = False
        return found

    def _add_codes(self) -> None:
        prefixes = self.phenotype.prefixes
        known = Code.objects.filter(source__study=self.outcome.study_id, source__published=True)
        systems = set(known.values_list("system", flat=True).distinct()) if prefixes else set()
        absent = prefixes.keys() - set(map(squeezed, systems))
        found = {name for system in prefixes.keys() - absent for name, _ in prefixes[system]}
        if absent:
            listed = ", ".join(sorted(systems)) or "none"
            said = f"No imported code has the system '{min(absent)}'. The systems are: {listed}."
            if self.phenotype.codes.keys() - found:
                raise Refusal(said)
            self.remarks.append(said)

        unused = {(s, p) for s in prefixes.keys() - absent for _, ps in prefixes[s] for p in ps}

        @cache
        def features(system: str, code: str) -> list[str]:
            lists, plain = prefixes.get(squeezed(system), ()), plain_code(code)
            unused.difference_update((squeezed(system), plain[:n]) for n in range(len(plain) + 1))
            return sorted({name for name, starts in lists if plain.startswith(starts)})

        own = known.filter(patient__in=self._patients)
        rows = own.values_list("patient", "date", "system", "code")
        for pk, day, system, code in rows.iterator(5000):
            at, window = self._at[pk], self._windows.get(pk)
            counts = window is None or window[0] <= day <= window[1]
            if counts:
                self._days[at].add(day.toordinal())
            for name in features(system, code):
                self.touched[name].add(at)
                if counts:
                    self.evidence[at].append(Evidence(name, day, None, None, 0, 0))
        if unused:
            listed = ", ".join(sorted({prefix for _, prefix in unused})[:20])
            self.remarks.append(f"No patient has a code that starts with: {listed}.")

    def _add_notes(self, all_notes: bool) -> Generator[float, None, None]:
        rules = RuleSet(set(self.mentions.values()), self.outcome.concepts, self.outcome.cues)
        names = defaultdict(list)
        for name, query in self.mentions.items():
            names[query].append(name)
        notes = Note.objects.published().filter(patient__in=self._patients)
        total = notes.count()
        rows = with_text(notes, "id", "patient", "date", "columns", "unreadable")
        for done, (pk, owner, day, columns, unreadable, text) in enumerate(rows):
            if not done % 200:
                yield done / total
            at = self._at[owner]
            counts = self.outcome.takes_note(self._windows.get(owner), day, columns)
            if not (counts or all_notes):
                continue
            self.has_notes[at] |= bool(text.strip())
            self.is_unreadable[at] |= bool(unreadable)
            note, spans = NoteText(text, columns.get("note_type", "")), cut(text)
            # Under NOT, a query can hold once a denied word is dropped, and not before.
            asserted = list(rules.mentions(note, spans, NOT_ASSERTED))
            if all_notes:
                found = {each.term for each in (*asserted, *rules.mentions(note, spans))}
                for name in (name for query in found for name in names[query]):
                    self.touched[name].add(at)
            if counts:
                self._days[at].add(day.toordinal())
                self.evidence[at] += [
                    Evidence(name, day, pk, note.sections.number(each.start), each.start, each.end)
                    for each in _once_each(asserted, note)
                    for name in names[each.term]
                ]

    def _add_tables(self) -> None:
        sources = self.outcome.study.imports.filter(kind=Import.Kind.FEATURES, published=True)
        covered: dict[str, Array] = {}
        for source in sources.order_by("id"):
            stored = source.feature_rows.filter(patient__in=self._patients)
            counts = np.empty((stored.count(), len(source.columns)), dtype=np.float32)
            row_of = np.full(len(self.ids), -1, dtype=np.int32)
            for n, (pk, packed) in enumerate(stored.values_list("patient", "packed").iterator()):
                row_of[self._at[pk]], counts[n] = n, np.frombuffer(packed, np.float32)
            column_of = {name: n for n, name in enumerate(source.columns)}
            self._tables.append((column_of, row_of, counts))
            has = row_of >= 0
            for name in source.columns:
                if name in self.phenotype.defined:
                    raise Refusal(
                        f"'{name}' is both a feature here and a column of {source.file_name}."
                    )
                kinds = (kind for kind, pattern in _IMPORTED_KINDS.items() if pattern.search(name))
                self.kinds[name] = next(kinds, OTHER)
                covered[name] = covered[name] | has if name in covered else has
        for each in covered.values():
            self.has_row &= each

    def counts(self, names: Sequence[str], among: Array) -> Array:
        """A row for each of these positions, and a column for each name. What is missing is 0."""
        found = np.zeros((len(among), len(names)), dtype=np.float32)
        place = {name: n for n, name in enumerate(names)}
        for row, at in enumerate(among.tolist()):
            if UTILISATION in place and at in self._days:
                found[row, place[UTILISATION]] = len(self._days[at])
            if at in self.evidence:
                # A code counts once a day.
                numbers = Counter(each.feature for each in set(self.evidence[at]))
                for name, number in numbers.items():
                    if name in place:
                        found[row, place[name]] = number
        for columns, row_of, counts in self._tables:
            shared, rows = [name for name in names if name in columns], row_of[among]
            here = np.array([place[name] for name in shared], int)
            there = np.array([columns[name] for name in shared], int)
            found[np.ix_(np.flatnonzero(rows >= 0), here)] = counts[np.ix_(rows[rows >= 0], there)]
        return found

    def column(self, name: str) -> Array:
        """A roster column or a feature, as floats with NaN where it is missing, or else as text."""
        everyone = np.arange(len(self.ids))
        if name in self.roster:
            return _typed(name, self.roster[name])
        if name in (FIRST_VISIT, LAST_VISIT):
            days, pick = np.full(len(everyone), np.nan), min if name == FIRST_VISIT else max
            days[list(self._days)] = list(map(pick, self._days.values()))
            return days
        if name not in self.kinds:
            raise Refusal(f"'{name}' is neither a column of the roster nor a feature.")
        values = self.counts([name], everyone)[:, 0].astype(float)
        is_imported = any(name in columns for columns, *_ in self._tables)
        return np.where(self.has_row | (not is_imported), values, np.nan)

    def roster_features(self) -> dict[str, Array]:
        """A missing number is the median. Text gives a 0 or 1 for each value but the commonest."""
        found = {}
        for name in self.phenotype.columns:
            values = self.column(name)
            if values.dtype.kind == "f":
                if np.isnan(values).all() or np.nanmin(values) < 0:
                    raise Refusal(f"As a feature, '{name}' needs numbers of 0 or more.")
                found[name] = np.nan_to_num(values, nan=float(np.nanmedian(values)))
                continue
            levels = Counter(values.tolist()).most_common()
            if len(levels) > _MOST_LEVELS:
                raise Refusal(
                    f"As a feature, '{name}' needs numbers, or {_MOST_LEVELS} values at most."
                )
            found |= {f"{name}={level or '(blank)'}": values == level for level, _ in levels[1:]}
        return found


def _once_each(mentions: Sequence[Mention], note: NoteText) -> list[Mention]:
    """A query of several words matches each of them, and counts once for a sentence."""
    first: dict[object, Mention] = {}
    for each in mentions:
        first.setdefault((each.term, note.sentences.around(each.start, each.end)), each)
    return list(first.values())


def _typed(name: str, values: Sequence[str]) -> Array:
    """Dates become days."""
    given = {each for each in set(values) if each.casefold() not in MISSING}
    dates = DateColumn(lambda: given)
    for read in (as_number, lambda text: dates.read(text).toordinal()):
        with suppress(ValueError, BadDate):
            numbers = {each: float(read(each)) for each in given}
            break
    else:
        return np.array([e if e in given or e.casefold() == "none" else "" for e in values])
    (marks := Marks()).see(given, f"the roster's column '{name}'")
    if marks.complaint:
        raise Refusal(marks.complaint)
    return np.array([numbers.get(each, np.nan) for each in values])


def as_day(ordinal: int) -> date | None:
    return date.fromordinal(ordinal) if ordinal else None
