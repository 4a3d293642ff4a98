"""Whether a query holds in a passage, given the matches of its words."""

import operator
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from screening.text import query as q
from screening.text.context import NoteText
from screening.text.folding import fold
from screening.text.phrases import Phrase
from screening.text.sections import Section, starts_words
from screening.text.spans import Span
from screening.text.values import values_after

_COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
}
_WORD = re.compile(r"[^\W_]+(?:['.,][^\W_]+)*")

Leaf = Phrase | q.Pattern
Hits = dict[Leaf, list[Span]]
# The matches that make a query hold, or None if it does not.
Evidence = Collection[Span] | None


class Reading:
    """One passage's matches, against which queries are weighed."""

    def __init__(
        self, concepts: Mapping[str, q.Node], note: NoteText, span: Span, hits: Hits
    ) -> None:
        self._concepts, self._note, self._span, self._hits = concepts, note, span, hits
        self._known: dict[tuple[str, Section | None], Evidence] = {}

    def holds(self, node: q.Node, section: Section | None) -> Evidence:
        """With a section, only the matches in it count."""
        match node:
            case Phrase() | q.Pattern():
                spans = self._hits.get(node, [])
                return [s for s in spans if not section or self._section(s) == section] or None
            case q.Concept():
                if (node.name, section) not in self._known:
                    self._known[node.name, section] = self.holds(self._concepts[node.name], section)
                return self._known[node.name, section]
            case q.Limit():
                return () if self._is_within(node, section) else None
            case q.Either():
                return _union(self.holds(option, section) for option in node.options)
            case q.Both():
                if section is None and _names_a_section(node):  # a passage may span several
                    sections = {self._section(s) for spans in self._hits.values() for s in spans}
                    return _union(self._both(node, each) for each in sections)
                return self._both(node, section)
            case q.Near():
                one, other = self.holds(node.one, section), self.holds(node.other, section)
                return self._near(one, other, node.words) if one and other else None
        found = []
        for start, end in self.holds(node.of, section) or ():
            values, last = values_after(self._note, start, end, percent=node.is_percent)
            if any(_COMPARE[node.comparison](value, node.number) for value in values):
                found.append((start, last))
        return found or None

    def _section(self, span: Span) -> Section:
        return self._note.sections.at(span[0])

    def _is_within(self, limit: q.Limit, section: Section | None) -> bool:
        if limit.field == "section":
            return (section or self._section(self._span)).is_called(limit.words)
        return starts_words(limit.words, fold(self._note.note_type))

    def _both(self, node: q.Both, section: Section | None) -> Evidence:
        found = [self.holds(each, section) for each in node.wanted]
        if None in found or any(self.holds(each, section) is not None for each in node.unwanted):
            return None
        return _union(found) or ()

    @cached_property
    def _word_starts(self) -> list[int]:
        return [word.start() for word in _WORD.finditer(self._note.folded, *self._span)]

    def _near(self, one: Collection[Span], other: Collection[Span], words: int) -> Evidence:
        """Neighbours are one word apart."""
        starts = self._word_starts

        def with_a_partner(own: Collection[Span], partners: Collection[Span]) -> Iterator[Span]:
            firsts = sorted(bisect_right(starts, start) - 1 for start, _ in partners)
            lasts = sorted(bisect_left(starts, end) - 1 for _, end in partners)
            for start, end in own:
                first, last = bisect_right(starts, start) - 1, bisect_left(starts, end) - 1
                follows = bisect_right(firsts, last + words) - bisect_right(firsts, last)
                precedes = bisect_left(lasts, first) - bisect_left(lasts, first - words)
                if follows or precedes:
                    yield start, end

        return {*with_a_partner(one, other), *with_a_partner(other, one)} or None


def _union(parts: Iterable[Evidence]) -> Evidence:
    holding = [part for part in parts if part is not None]
    return {span for part in holding for span in part} if holding else None


def _names_a_section(node: q.Node) -> bool:
    if isinstance(node, q.Limit):
        return node.field == "section"
    return any(_names_a_section(child) for child in q.children(node) if not q.finds_words(child))
