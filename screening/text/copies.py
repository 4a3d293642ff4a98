"""Telling which of a patient's passages are copies of one another."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from screening.text.passages import cut, plain_line_ends
from screening.text.sections import Sections


def wording(passage: str) -> str:
    return " ".join(passage.split())


def copy_keys(passages: Sequence[tuple[int, int, int]], texts: Mapping[int, str]) -> list[str]:
    """Equal for passages, each a note, start and end, with the same words under the same heading.

    Blank for one that has no copy.
    """

    @cache
    def sections(note: int) -> Sections:
        return Sections(plain_line_ends(texts[note]))

    words = [wording(texts[note][start:end]) for note, start, end in passages]
    repeats = Counter(words)
    # Finding sections takes far longer than comparing words.
    return [
        hashlib.sha256(f"{sections(note).at(start).heading}\n{each}".encode()).hexdigest()[:24]
        if repeats[each] > 1
        else ""
        for (note, start, _), each in zip(passages, words, strict=True)
    ]


def wordings_in(notes: Iterable[str]) -> set[str]:
    return {wording(text[start:end]) for text in notes for start, end in cut(text)}
