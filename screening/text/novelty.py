"""New against copied text, after the bigram model of Zhang et al. (2013).

The paper pools the bigrams of all earlier notes. Then "patient wants full code" passes for a copy
after "patient wants comfort care" and "family wants full code". So here a copy's bigrams must all
come from one earlier sentence, from its start to its end, which is to say that its wording is the
same. For any other sentence, the bigrams find the one that it was edited from.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Indel

from screening.text.folding import fold
from screening.text.passages import plain_line_ends
from screening.text.sentences import BULLET, Sentences
from screening.text.spans import Span, merged
from screening.text.wording import placed_terms, qualifiers, without_articles, wording

# The share of terms that two sentences have in common when one is an edit of the other.
_ALIKE = 0.5
# These bound the search for an edit's original, which would otherwise take quadratic time.
_MOST_TERMS, _MOST_PER_BIGRAM, _MOST_CANDIDATES = 500, 20, 5

# A sure end depends on neither case nor wrapping. A short word may be a title or a list's number.
_SURE_END = re.compile(r"[.!](?<=[^\s.]{4}.)(?<!approx\.)(?=\s|[a-z]{3})")
# It goes with its item: on its own, any "3." would be a copy of any other.
_LIST_NUMBER = re.compile(r"(?:^|[.:]\s|\n)\s*+\d\d?\.\s*+$")

# The qualifiers that opened a list, if this is an item of one, and then the wording.
_Key = tuple[str, str]
_Bigram = tuple[str, str]


class Sentence(NamedTuple):
    start: int
    end: int
    is_new: bool
    # The position of the earliest note that holds a copied sentence.
    source: int | None
    new_words: list[Span]


class _Note:
    def __init__(self, text: str) -> None:
        folded = fold(text)
        self.words = without_articles(folded)
        # Where lines end a sentence is a guess that re-wrapping can change. So each sentence has
        # a second key, that of all the text between the sure ends around it.
        self.sentences: list[tuple[Span, _Key, _Key]] = []
        opening = ""
        for spans in _Stretches(plain_line_ends(text), folded):
            keys = []
            for start, end in spans:
                terms, is_item = wording(self.words[start:end]), BULLET.match(folded, start)
                keys.append((opening if is_item else "", terms))
                if not is_item and ":" in folded[start:end]:
                    opening = qualifiers(terms) if folded[end - 1] == ":" else ""
            whole = keys[0]
            if len(spans) > 1:
                whole = whole[0], wording(self.words[spans[0][0] : spans[-1][1]])
            for span, key in zip(spans, keys, strict=True):
                if key[1]:
                    self.sentences.append((span, key, whole))

    def all_keys(self) -> list[_Key]:
        return [key for _, own, whole in self.sentences for key in (own, whole)]


def compare(text: str, earlier: Sequence[str]) -> list[Sentence]:
    """The text's sentences and list lines, against earlier texts given oldest first."""
    sources: dict[_Key, int] = {}
    for position, each in enumerate(earlier):
        for key in _Note(each).all_keys():
            sources.setdefault(key, position)
    note, originals, result = _Note(text), None, []
    for span, own, whole in note.sentences:
        if held := [sources[key] for key in (own, whole) if key in sources]:
            result.append(Sentence(*span, False, min(held), []))
            continue
        originals = originals or _Originals(note, sources)
        original = originals.closest(_split(own[1]))
        changes = _changes(original, note.words, span) if original else []
        result.append(Sentence(*span, True, None, changes or [span]))
    return result


def proportions(texts: Iterable[str], previous: int) -> Iterator[float]:
    """Each note's share of new sentences, against the notes just before it. An empty one has 0."""
    window: deque[set[_Key]] = deque(maxlen=previous)
    for note in map(_Note, texts):
        unseen = keys = set(note.all_keys())
        for seen in reversed(window):
            unseen = unseen - seen
        new = sum(own in unseen and whole in unseen for _, own, whole in note.sentences)
        yield new / max(len(note.sentences), 1)
        window.append(keys)


class _Stretches(Sentences):
    def __iter__(self) -> Iterator[list[Span]]:
        """The sentences from each sure end to the next, without white space around them."""
        folded, stops = self._folded, self._stops
        sure_ends = (end.end() for end in _SURE_END.finditer(folded))
        for first, last in pairwise([0, *sure_ends, len(folded)]):
            if not (stretch := _trimmed(folded, first, last)):
                continue
            inside = stops[bisect_right(stops, stretch[0]) : bisect_left(stops, stretch[1])]
            if inside and (ends := list(filter(self._divides, inside))):
                parts = (_trimmed(folded, *part) for part in pairwise([first, *ends, last]))
                yield [part for part in parts if part]
            else:
                yield [stretch]

    def _divides(self, after: int) -> bool:
        """A semicolon does not, since a negation may reach across it."""
        return (
            self._folded[after - 1] != ";"
            and self._is_an_end(after)
            and not _LIST_NUMBER.search(self._folded, max(0, after - 20), after)
        )


def _trimmed(text: str, start: int, end: int) -> Span | None:
    rest = text[start:end].lstrip()
    start = end - len(rest)
    return (start, start + len(rest.rstrip())) if rest else None


def _split(terms: str) -> list[str]:
    return terms.replace(" . ", " ").split()


def _bigrams(terms: list[str]) -> Iterator[_Bigram]:
    return pairwise(["", *terms, ""])


class _Originals:
    """The earlier sentences that a note's new ones may be edits of, by their bigrams."""

    def __init__(self, note: _Note, earlier: dict[_Key, int]) -> None:
        new = (_split(own[1]) for _, own, _ in note.sentences if own not in earlier)
        wanted = set(chain.from_iterable(map(_bigrams, new)))
        self._terms = [_split(terms) for _, terms in reversed(earlier)]
        self._holders: defaultdict[_Bigram, list[int]] = defaultdict(list)
        for n, terms in enumerate(self._terms):
            if len(terms) <= _MOST_TERMS:
                for bigram in wanted.intersection(_bigrams(terms)):
                    self._holders[bigram].append(n)

    def closest(self, terms: list[str]) -> list[str] | None:
        """Of two that are as close, the later, since that is the one that was copied forward."""
        shared = Counter(
            chain.from_iterable(self._holders[each][:_MOST_PER_BIGRAM] for each in _bigrams(terms))
        )
        candidates = [self._terms[n] for n, _ in sorted(shared.most_common(_MOST_CANDIDATES))]
        scores = [Indel.normalized_similarity(terms, each) for each in candidates]
        return candidates[scores.index(max(scores))] if max(scores, default=0) >= _ALIKE else None


def _changes(original: list[str], words: str, sentence: Span) -> list[Span]:
    placed = [each for each in placed_terms(words, *sentence) if each[0] != "."]
    changed, old, new = [], 0, 0
    for block in Indel.editops(original, [term for term, _ in placed]).as_matching_blocks():
        # A deletion leaves nothing to mark but the words on either side of it.
        beside_gap = placed[max(0, new - 1) : new + 1] if block.a > old else []
        if terms := placed[new : block.b] or beside_gap:
            changed.append((terms[0][1][0], terms[-1][1][1]))
        old, new = block.a + block.size, block.b + block.size
    return merged(changed)
