"""Other wordings worth adding to a query, found in the study's own notes."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from rapidfuzz import process
from rapidfuzz.distance import OSA

from screening.text.folding import fold
from screening.text.phrases import Phrase

_WORD = re.compile(r"[^\W\d_]{4,30}")
_MOST, _SHORTEST_MISSPELT = 12, 5


def vocabulary(texts: Iterable[str]) -> Counter[str]:
    as_written = Counter[str]()
    for text in texts:
        as_written.update(text.split())
    words = Counter[str]()
    for written, number in as_written.items():
        for word in _WORD.findall(fold(written)):
            words[word] += number
    return words


def misspellings(phrases: Sequence[Phrase], words: Counter[str]) -> list[tuple[str, int]]:
    """Each phrase with one of its words swapped for a word of the notes a slip or two away."""
    found = Counter[str]()
    for phrase in phrases[:20]:
        typed = [fold(word) for word in phrase.words]
        for n, word in enumerate(typed):
            if len(word) >= _SHORTEST_MISSPELT and word.isalpha():
                slips = 1 if len(word) < 8 else 2
                for near, _, _ in process.extract(
                    word, list(words), scorer=OSA.distance, score_cutoff=slips, limit=_MOST
                ):
                    if near.rstrip("s") != word.rstrip("s"):
                        found[" ".join([*typed[:n], near, *typed[n + 1 :]])] = words[near]
    return found.most_common(_MOST)


def neighbours(nearby: Counter[str], words: Counter[str], own: set[str]) -> list[tuple[str, int]]:
    """Words that are much more common in the matching passages than in the notes at large."""
    share = nearby.total() / max(1, words.total())

    def surprise(word: str) -> float:
        expected = share * max(words[word], nearby[word])
        return nearby[word] * math.log(nearby[word] / expected) - (nearby[word] - expected)

    often = (w for w, n in nearby.items() if n > 1 and w not in own and n > 2 * share * words[w])
    return [(word, nearby[word]) for word in sorted(often, key=surprise, reverse=True)[:_MOST]]
