"""Applying a study's queries to a note, passage by passage."""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from screening.text import query as q
from screening.text.context import NoteText, context_of
from screening.text.cues import Cues
from screening.text.passages import cut
from screening.text.phrases import Phrase, PhraseFinder
from screening.text.spans import Span, merged
from screening.text.weighing import Hits, Leaf, Reading

# Raise it when a change to the code or the cue lists changes what is flagged.
VERSION = 1
MAX_PATTERNS, MAX_CONCEPT_DEPTH = 100, 5

_KEPT = re.compile(r"\S|\s+")
_PAST_A_CUT = 200


class Mention(NamedTuple):
    passage: int
    start: int
    end: int
    term: str


class RuleSet:
    def __init__(
        self,
        terms: Iterable[str],
        concepts: Mapping[str, Sequence[str]] | None = None,
        cues: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        concepts = concepts or {}
        self.concepts = {
            name: q.Either(tuple(q.parse(each, concepts) for each in synonyms))
            for name, synonyms in concepts.items()
        }
        self._own_cues, self._leaves = cues or {}, dict[str, set[Leaf]]()
        self._heights: dict[str, int] = {}
        for name in self.concepts:
            self._leaves_of(q.Concept(name), ())
        self._terms = [(term, q.parse(term, concepts)) for term in terms]
        self._terms_with: defaultdict[Leaf, list[int]] = defaultdict(list)
        for n, (_, node) in enumerate(self._terms):
            for leaf in self._leaves_of(node, ()):
                self._terms_with[leaf].append(n)
        self.phrases = [leaf for leaf in self._terms_with if isinstance(leaf, Phrase)]
        self._finder = PhraseFinder(self.phrases)
        self._patterns = [leaf for leaf in self._terms_with if isinstance(leaf, q.Pattern)]
        if len(self._patterns) > MAX_PATTERNS:
            raise ValueError(f"The limit is {MAX_PATTERNS} patterns.")

    def _leaves_of(self, node: q.Node, inside: tuple[str, ...]) -> set[Leaf]:
        if isinstance(node, Phrase | q.Pattern):
            return {node}
        if not isinstance(node, q.Concept):
            return {leaf for child in q.children(node) for leaf in self._leaves_of(child, inside)}
        if node.name in inside:
            raise ValueError(f"The concept @{node.name} is defined by itself.")
        if node.name not in self._leaves and len(inside) < MAX_CONCEPT_DEPTH:
            synonyms = self.concepts[node.name]
            self._leaves[node.name] = self._leaves_of(synonyms, (*inside, node.name))
            self._heights[node.name] = 1 + max(self._heights_under(synonyms), default=0)
        if self._heights.get(node.name, MAX_CONCEPT_DEPTH + 1) > MAX_CONCEPT_DEPTH:
            raise ValueError(f"Concepts may be built from others {MAX_CONCEPT_DEPTH} deep at most.")
        return self._leaves[node.name]

    def _heights_under(self, node: q.Node) -> Iterator[int]:
        if isinstance(node, q.Concept):
            yield self._heights[node.name]
        for child in q.children(node):
            yield from self._heights_under(child)

    @cached_property
    def cues(self) -> Cues:
        return Cues(self._own_cues)

    def context(self, note: NoteText, start: int, end: int) -> set[str]:
        return context_of(note, start, end, self.cues)

    def _hits(self, note: NoteText, passages: Sequence[Span]) -> dict[int, Hits]:
        """A match that a cut divides counts in both passages."""
        hits: defaultdict[int, Hits] = defaultdict(dict)
        ends = [end for _, end in passages]
        for phrase, start, end in self._finder.find(note.folded):
            n = bisect_right(ends, start)
            while n < len(passages) and passages[n][0] < end:
                hits[n].setdefault(phrase, []).append((start, end))
                n += 1
        if self._patterns:
            self._add_patterns(note, passages, hits)
        return hits

    def _add_patterns(
        self, note: NoteText, passages: Sequence[Span], hits: defaultdict[int, Hits]
    ) -> None:
        """By passage, so that no pattern can take long. A run of white space is one space."""
        whole = " ".join(note.folded.split())
        patterns = [
            p
            for p in self._patterns
            if re.search("[$^]", p.source) or q.compiled(p.source).search(whole)
        ]
        if not patterns:
            return
        for n, (first, last) in enumerate(passages):
            # Where a cut divides a paragraph, a match may run on past it.
            goes_on = n + 1 < len(passages) and note.text.count("\n", last, passages[n + 1][0]) < 2
            reach = last + _PAST_A_CUT if goes_on else last
            places = [kept.start() for kept in _KEPT.finditer(note.folded, first, reach)]
            flat = "".join(" " if note.folded[at].isspace() else note.folded[at] for at in places)
            for pattern in patterns:
                for match in q.compiled(pattern.source).finditer(flat):
                    start, end = match.span()
                    if start < end and places[start] < last:
                        hits[n].setdefault(pattern, []).append((places[start], places[end - 1] + 1))

    def highlights(self, text: str) -> list[Span]:
        """Every word or pattern that any term looks for, whatever the rest of its query says."""
        hits = self._hits(NoteText(text), cut(text))
        return merged(span for found in hits.values() for spans in found.values() for span in spans)

    def in_context(
        self, note: NoteText, passages: Sequence[Span]
    ) -> Iterator[tuple[tuple[int, int, str], set[str]]]:
        """Each match of each term, as (start, end, term), with its contexts."""
        for match in sorted({mention[1:] for mention in self.mentions(note, passages)}):
            yield match, self.context(note, match[0], match[1])

    def mentions(
        self, note: NoteText, passages: Sequence[Span], drop: Collection[str] = ()
    ) -> Iterator[Mention]:
        """The matches behind each term that holds in a passage. A dropped match is not there."""
        for n, hits in sorted(self._hits(note, passages).items()):
            if drop:
                for leaf, spans in hits.items():
                    hits[leaf] = [s for s in spans if self.context(note, *s).isdisjoint(drop)]
            reading = Reading(self.concepts, note, passages[n], hits)
            for number in sorted({each for leaf in hits for each in self._terms_with[leaf]}):
                term, node = self._terms[number]
                evidence = hits[node] if isinstance(node, Phrase) else reading.holds(node, None)
                yield from (Mention(n, *span, term) for span in sorted(set(evidence or ())))


@lru_cache(maxsize=32)
def _cached(recipe: str) -> RuleSet:
    return RuleSet(*json.loads(recipe))


def rules_for(
    terms: Sequence[str], concepts: Mapping[str, Any], cues: Mapping[str, Any]
) -> RuleSet:
    return _cached(json.dumps([terms, concepts, cues]))
