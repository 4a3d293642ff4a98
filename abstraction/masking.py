"""Taking out of a text what would unblind its reader."""

import re
from collections.abc import Sequence
from functools import lru_cache

from screening.text.folding import WORD_END, WORD_START, fold
from screening.text.spans import Span, merged
from studies.models.patient import ID_MARK, SHORTEST_MASKED_ID

# The start and the end of a span, or of several in turn.
Edges = tuple[int, ...]

# From this length, a word is hardly part of an innocent one.
_DISTINCTIVE = 6
_GAP = r"[\s_-]*+"
_BREAK = r"(?:[-\xad\u200b]\s*+)?"
_PAIRS = ("()", "[]", '""', "“”", "''")
_BLANKS = " \t\xa0"
_STOPS = ".,;:!?"
_LINE_END = re.compile(r"[ \t]*+(?:\r\n|\r|\n)")


def _words(term: str) -> list[str]:
    return re.findall(r"[^\s_-]+", fold(term).strip('"“”'))


def _standing_alone(first: str, pattern: str) -> str:
    """Between word boundaries. `first` is the character that the pattern starts with.

    The start is checked after that character, as `re` then skips from one such to the next.
    """
    head = re.escape(first)
    return rf"{head}(?<![^\W_].){pattern.removeprefix(head)}{WORD_END}"


@lru_cache(maxsize=32)
def _pattern(terms: tuple[str, ...], codes: tuple[str, ...]) -> re.Pattern[str]:
    patterns = [_standing_alone(code[0], re.escape(code)) for code in map(fold, codes)]
    for words in filter(None, map(_words, sorted(terms, key=len, reverse=True))):
        plural = "s?" if len(words[-1]) > 2 else ""
        # A long word may be hyphenated, wrapped or written as two.
        parts = (
            _GAP.join(map(re.escape, w)) if len(w) >= _DISTINCTIVE else re.escape(w) for w in words
        )
        patterns.append(_standing_alone(words[0][0], _GAP.join(parts) + plural))
        if len(words) == 1 and len(words[0]) >= _DISTINCTIVE:
            patterns.append(_BREAK.join(map(re.escape, words[0])))
    return re.compile("|".join(patterns) or "(?!)")


def _whole_word(text: str, start: int, end: int) -> Span:
    while start and text[start - 1].isalnum():
        start -= 1
    while end < len(text) and text[end].isalnum():
        end += 1
    if text[end : end + 2] in ("'s", "’s"):
        end += 2
    return start, end + (text[end : end + 1] in ("®", "™"))


def _with_traces(text: str, start: int, end: int) -> Span:
    """Widens a cut so that no empty brackets, stray stop, space or line marks the place."""
    if start and text[start - 1] + text[end : end + 1] in _PAIRS:
        start, end = start - 1, end + 1
    left = start
    while left and text[left - 1] in _BLANKS + "-":
        left -= 1
    before = text[left - 1] if left else "\n"
    opens = left == start and before in '([“"'
    if before in "\r\n" or opens:
        while end < len(text) and text[end] in _BLANKS + _STOPS + "-":
            end += 1
        if not opens and (line_end := _LINE_END.match(text, end)):
            blank_line = _LINE_END.match(text, line_end.end())
            was_a_paragraph = text[max(0, left - 4) : left].count(before) != 1
            return left, (blank_line if blank_line and was_a_paragraph else line_end).end()
        return start, end
    after = text[end : end + 1]
    if after == "-":
        return start, end + 1
    if before in _STOPS and after and after in _STOPS:
        return (left - 1, end) if before in ",;" else (left, end + 1)
    return left, end


def _replace(text: str, cuts: Sequence[Span], mark: str, span: Edges) -> tuple[str, Edges]:
    def moved(place: int, *, is_end: bool) -> int:
        removed = sum(min(end, place) - start for start, end in cuts if start < place)
        marks = sum((start < place) if is_end else (end <= place) for start, end in cuts)
        return place - removed + marks * len(mark)

    edges = [0, *(edge for cut in cuts for edge in cut), len(text)]
    kept = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return mark.join(kept), tuple(moved(at, is_end=bool(n % 2)) for n, at in enumerate(span))


def _words_to_cut(text: str, pattern: re.Pattern[str]) -> list[Span]:
    folded, words, position = fold(text), [], 0
    while match := pattern.search(folded, position):
        words.append(_whole_word(text, *match.span()))
        position = words[-1][1]
    return words


def remove_terms(
    text: str, terms: Sequence[str], span: Edges = (0, 0), codes: Sequence[str] = ()
) -> tuple[str, Edges]:
    """The text without the terms and without a mark, and where `span` now lies in it.

    Codes go only where they stand exactly as written.
    """
    pattern = _pattern(tuple(terms), tuple(codes))
    # Closing a gap can bring the words of another term together. A full stop ends that for good.
    for mark in ["", "", "", "."]:
        words = _words_to_cut(text, pattern) if terms or codes else []
        if not words:
            break
        text, span = _replace(text, merged(_with_traces(text, *word) for word in words), mark, span)
    return text, span


def hide_id(text: str, patient_id: str, span: Edges = (0, 0)) -> tuple[str, Edges]:
    """Marks where the patient's id stood, with or without its leading zeros."""
    if len(patient_id) < SHORTEST_MASKED_ID:
        return text, span
    unpadded = patient_id.lstrip("0")
    wanted = fold(unpadded if len(unpadded) >= SHORTEST_MASKED_ID else patient_id)
    folded = fold(text)
    if wanted not in folded:
        return text, span
    # "MRN00123" holds the id 00123, but 100123 does not.
    before = WORD_START
    if wanted[0] in "0123456789":
        before = r"(?<!\d)" if wanted[0] == "0" else r"(?<!\d)0*+"
    after = r"(?!\d)" if wanted[-1].isdigit() else WORD_END
    found = [match.span() for match in re.finditer(before + re.escape(wanted) + after, folded)]
    return _replace(text, found, ID_MARK, span)
