"""Finding words and phrases: any case, across line wraps, at word boundaries."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick

from screening.text.folding import WORD_END, WORD_START, fold

# Between two words: spaces and at most one line end. A blank line ends the passage.
_WRAP = r"[^\S\n]*+\n?+[^\S\n]*+"
_SPACE, _ANY_GAP = rf"(?=\s){_WRAP}", rf"[^\S\n]*+-?+{_WRAP}"
# A word this long also matches when written as two: followup, follow-up.
_SPLITTABLE = 6
_LATIN = (("is", "es"), ("us", "i"), ("um", "a"), ("a", "ae"), ("ex", "ices"), ("ix", "ices"))
_LETTERS_ONLY = bytes(n if chr(n).isascii() and chr(n).isalnum() else ord(" ") for n in range(256))


class Phrase(NamedTuple):
    words: tuple[str, ...]
    literal: bool = False


def _forms(word: str, *, is_abbreviation: bool) -> set[str]:
    """The word with its likely singular and plural. A form that is no word does no harm."""
    forms = {word}
    if len(word) < 3 or not word[-2:].isalpha():
        return forms
    if re.search("[^aeiou]y$", word):
        forms.add(word[:-1] + "ies")
    forms.add(word + ("es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s"))
    if is_abbreviation:  # AIDS is not aid
        return forms
    if re.search("[^sui]s$", word) and len(word) > 3:
        forms.add(word[:-3] + "y" if word.endswith("ies") else word[:-1])
        forms.add(word[:-2] if re.search("(?:ss|x|z|ch|sh)es$", word) else word[:-1])
    if len(word) > 5:
        for one, many in (*_LATIN, *(pair[::-1] for pair in _LATIN[:2])):
            if word.endswith(one):
                forms.add(word.removesuffix(one) + many)
    return forms


def _word(typed: str) -> tuple[str, str]:
    """What every form of the word starts with, and the pattern of them all."""
    word = fold(typed)
    if word.endswith("*"):
        stem, endings = word[:-1], r"[^\W_]*+"
    else:
        forms = _forms(word, is_abbreviation=typed.isupper())
        stem = commonprefix(list(forms))  # noqa: RUF071
        endings = (
            f"(?:{'|'.join(sorted((re.escape(f[len(stem) :]) for f in forms), reverse=True))})"
        )
    spellings = [re.escape(stem), *(f"{head}[- \\n]{tail}" for head, tail in _splits(stem))]
    return stem, f"(?:{'|'.join(spellings)}){endings}"


def _splits(stem: str) -> list[tuple[str, str]]:
    can = len(stem) >= _SPLITTABLE and stem.isalpha()
    return [(stem[:n], stem[n:]) for n in range(2, len(stem) - 1)] if can else []


def _compile(phrase: Phrase) -> tuple[list[str], re.Pattern[str]]:
    """The ways that a match can begin, and the pattern of the whole phrase."""
    if phrase.literal:
        words = [fold(word) for word in phrase.words]
        starts, body = words[:1], _SPACE.join(map(re.escape, words))
    else:
        words = [part for word in phrase.words for part in re.split(r"(?<=\w)[-‐‑–](?=\w)", word)]
        stems, patterns = zip(*map(_word, words), strict=True)
        starts, body = [stems[0], *map(" ".join, _splits(stems[0]))], patterns[0]
        for before, pattern in zip(words, patterns[1:], strict=False):
            # Words may be run together, but not numbers: "1 2" is not "12".
            apart = r"(?=[\s-])" if before[-1] in "0123456789*" or len(before) == 1 else ""
            body += apart + _ANY_GAP + pattern
    before = WORD_START if words[0][0].isalnum() else ""
    after = WORD_END if words[-1][-1].isalnum() else ""
    return starts, re.compile(before + body + after)


def _letters(text: str) -> bytes:
    """One byte for each character, with a space for all but ASCII letters and digits."""
    return text.encode("ascii", "replace").translate(_LETTERS_ONLY)


class PhraseFinder:
    """One pass finds every place where a phrase could begin. It is tried only at those."""

    def __init__(self, phrases: Sequence[Phrase]) -> None:
        by_start = defaultdict(list)
        self._elsewhere: list[tuple[Phrase, re.Pattern[str]]] = []
        for phrase in phrases:
            starts, pattern = _compile(phrase)
            if starts[0][0].isalnum() and starts[0][0].isascii():
                for start in starts:
                    by_start[b" " + _letters(start)].append((phrase, pattern))
            else:
                self._elsewhere.append((phrase, pattern))
        self._starts, self._candidates = BytesAhoCorasick(list(by_start)), list(by_start.values())

    def find(self, folded: str) -> Iterator[tuple[Phrase, int, int]]:
        """Every match, overlaps included."""
        places = self._starts.find_matches_as_indexes(b" " + _letters(folded), overlapping=True)
        for n, start, _ in places:
            for phrase, pattern in self._candidates[n]:
                if match := pattern.match(folded, start):
                    yield phrase, start, match.end()
        for phrase, pattern in self._elsewhere:
            yield from ((phrase, *match.span()) for match in pattern.finditer(folded))
