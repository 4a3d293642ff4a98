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
_APART = r"(?=[\s.-])"
# A word this long also matches when written as two, a shorter one only with a hyphen.
_SPLITTABLE = 6
_LONGEST_ABBREVIATION = 4
# Longer than any word. The spellings of a divided word take quadratic space.
_LONGEST_DIVIDED = 50
_ENDINGS = (
    *(("y", "ies"), ("lf", "lves"), ("us", "uses"), ("is", "es"), ("us", "i")),
    *(("um", "a"), ("a", "ae"), ("ex", "ices"), ("ix", "ices")),
)
# Where a typed phrase divides into words: also between a letter and a digit, as in 5mg.
_JOINT = re.compile(
    r"((?<=\w)(?:['’][sS]|\.)? | |(?<=\w)[-‐‑–/](?=\w)|(?<=\d)(?=[A-Za-z])|(?<=[A-Za-z])(?=\d))"
)
_LETTERS_ONLY = bytes(n if chr(n).isascii() and chr(n).isalnum() else ord(" ") for n in range(256))


class Phrase(NamedTuple):
    words: tuple[str, ...]
    literal: bool = False


def _forms(typed: str) -> set[str]:
    """The word with its likely singular and plural. A form that is no word does no harm."""
    word = fold(typed)
    # AIDS is not the plural of aid.
    if re.fullmatch("[A-Z]{2,}s?", typed) and len(typed) <= _LONGEST_ABBREVIATION:
        return {word, word[:-1] if typed.endswith("s") else word + "s"}
    if len(word) < 3 or not word[-2:].isalpha():
        return {word}
    forms = {word, word + ("es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s")}
    if re.search("[^sui]s$", word) and len(word) > 3:
        forms.add(word[:-2] if re.search("(?:ss|x|z|ch|sh)es$", word) else word[:-1])
        forms.add(word[:-1])
    for one, many in _ENDINGS:
        shortest_stem = {"lf": 2, "a": 4, "is": 4}.get(one, 3)
        for has, gets in ((one, many), (many, one)):
            if word.endswith(has) and len(word) - len(has) >= shortest_stem:
                forms.add(word.removesuffix(has) + gets)
    return forms


def _word(typed: str) -> tuple[list[str], str]:
    """The ways that the word can begin, and the pattern of all its forms."""
    if typed.endswith("*"):
        stem, endings = fold(typed[:-1]), r"[^\W_]*+"
    else:
        forms = _forms(typed)
        stem = commonprefix(list(forms))  # noqa: RUF071
        tails = sorted((re.escape(form[len(stem) :]) for form in forms), reverse=True)
        endings = f"(?:{'|'.join(tails)})"
    starts, spellings = [stem], [re.escape(stem)]
    is_long = len(typed.rstrip("*")) >= _SPLITTABLE
    if 3 < len(typed) <= _LONGEST_DIVIDED and stem.isalpha():
        for n in range(1, len(stem)):
            gap = rf"(?=[\s-]){_ANY_GAP}" if is_long and 1 < n < len(typed) - 1 else "-"
            widths = (1,) if gap == "-" else (1, 2, 3)
            spellings.append(stem[:n] + gap + stem[n:])
            starts += [stem[:n] + " " * width + stem[n:] for width in widths]
    return starts, f"(?:{'|'.join(spellings)}){endings}"


def _compile(phrase: Phrase) -> tuple[list[str], re.Pattern[str]]:
    """The ways that a match can begin, and the pattern of the whole phrase."""
    if phrase.literal:
        words = [fold(word) for word in phrase.words]
        starts, body = words[:1], _SPACE.join(map(re.escape, words))
    else:
        pieces = _JOINT.split(re.sub(r"(?<=\w)(?:['’][sS]|\.)$", "", " ".join(phrase.words)))
        words, (starts, body) = pieces[::2], _word(pieces[0])
        for before, joint, word in zip(words, pieces[1::2], words[1:], strict=False):
            body += _gap(before, joint, word) + _word(word)[1]
    first = WORD_START if words[0][:1].isalnum() else ""
    last = WORD_END if words[-1][-1:].isalnum() else ""
    return starts, re.compile(first + body + last)


def _gap(before: str, joint: str, after: str) -> str:
    """What may stand between two words, given what was typed there."""
    if "/" in joint:
        return rf"(?=[\s/-])[^\S\n]*+[/-]?+{_WRAP}"
    # Words may be run together, but "1 2" is not "12", and "a lot" is not "alot".
    if before[-1:].isdigit() and after[:1].isdigit():
        return _APART + _ANY_GAP
    is_a_letter = len(before) == 1 and before.isalpha() and joint == " "
    apart = _APART if is_a_letter or before.endswith("*") else ""
    if "." in joint or len(before) == 1:
        return apart + r"\.?" + _ANY_GAP
    possessive = "(?:'s?)?" if before[-1:].isalpha() else ""
    return apart + possessive + _ANY_GAP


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
            if starts[0][:1].isalnum() and starts[0][0].isascii():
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
