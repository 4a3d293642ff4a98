"""The stop rules: which of a patient's passages can still change the patient's result."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

# A yes whose values miss the measure's limits.
GAP = "gap"
DISPUTED = "disputed"
TO_DECIDE = ("unsure", DISPUTED)
FINDINGS = ("yes", "exclude", GAP)

Day = date
Window = tuple[date, date]
ALWAYS = date.min, date.max


class Passage(NamedTuple):
    id: int
    date: date
    place: int
    answer: str
    # The date that its reader entered.
    found_on: Day | None = None
    # Who has read it, while it waits for a second reader.
    first_reader: int | None = None

    @property
    def day(self) -> Day:
        return self.found_on or self.date


class Standing(NamedTuple):
    # The passage that gives the result.
    event: Passage | None
    # Those that could still change it, in queue order.
    unread: list[Passage]
    unsure: list[Passage]
    unchecked: list[Passage]
    # All that wait for a second read. Dropping those that were closed would bias agreement.
    seconds: list[Passage]


@dataclass(frozen=True)
class Rule:
    """For one patient."""

    stop: str
    # Whether readers enter the date, which may then be any day of a window up to the note's own.
    is_dated: bool = False
    hits: Window = ALWAYS
    exclusions: Window | None = None
    exclusion_wins: bool = False
    has_gaps: bool = False

    def days_for(self, answer: str, note: date) -> Window | None:
        """The dates that this answer can have, in a note of that day."""
        window = self.exclusions if answer == "exclude" else self.hits
        if window is None:
            return None
        first, last = window[0] if self.is_dated else max(window[0], note), min(window[1], note)
        return (first, last) if first <= last else None

    def _best(self, passages: Iterable[Passage]) -> list[Passage]:
        """The yes or gap that would decide, and the exclusion that would."""
        values, exclusions = [], []
        for passage in passages:
            if passage.answer == "yes" or (passage.answer == GAP and self.stop == "last"):
                values.append(passage)
            elif passage.answer == "exclude":
                exclusions.append(passage)
        sign = -1 if self.stop == "last" else 1

        def rank(p: Passage) -> tuple[int, bool, bool, int]:
            # Of two values on one day, the hit counts.
            return sign * p.day.toordinal(), p.answer == GAP, bool(p.first_reader), p.place

        return [min(each, key=rank) for each in (values, exclusions) if each]

    def _deciding(self, best: list[Passage]) -> Passage | None:
        if len(best) == 2 and (self.exclusion_wins or best[0].answer == GAP):
            return best[1]
        return best[0] if best else None

    def _result(self, passages: Iterable[Passage]) -> tuple[str, date | None] | None:
        found = self._deciding(self._best(passages))
        if found is None or found.answer == GAP:
            return None
        return found.answer, found.day if found.answer == "yes" and self.stop != "any" else None

    def _strongest_answers(self, note: date) -> Iterator[Passage]:
        for answer in FINDINGS if self.has_gaps else FINDINGS[:2]:
            if days := self.days_for(answer, note):
                yield Passage(0, note, 0, answer, days[self.stop == "last"])

    def could_change(self, found: Sequence[Passage], note: date) -> bool:
        """Whether any answer to a passage of that day would alter the status or the date."""
        if self.stop == "all":
            return True
        now = self._result(found)
        return any(self._result([*found, each]) != now for each in self._strongest_answers(note))

    def standing(self, passages: Sequence[Passage]) -> Standing:
        """A finding that waits for its second read closes other passages meanwhile."""
        best = self._best(passages)
        waiting = [p for p in passages if not p.answer or p.answer in TO_DECIDE or p.first_reader]
        days = {day for day in {p.date for p in waiting} if self.could_change(best, day)}

        def is_relied_on(passage: Passage) -> bool:
            others = [p for p in passages if not p.first_reader]
            return passage in best and self.could_change(self._best(others), passage.date)

        matter = [p for p in waiting if p.date in days or (p.first_reader and is_relied_on(p))]
        matter.sort(key=lambda passage: passage.place)
        return Standing(
            self._deciding(best),
            [p for p in matter if not p.answer],
            [p for p in matter if p.answer in TO_DECIDE],
            [p for p in matter if p.first_reader],
            sorted((p for p in waiting if p.first_reader), key=lambda passage: passage.place),
        )
