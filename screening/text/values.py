"""The number that a sentence gives for something: "IgE 340", "FEV1 was 2.1 L (62%)"."""

import re

from screening.text.context import NoteText

_MOST_WORDS_BETWEEN = 5
_PART = re.compile(
    r"(?P<date>\d{1,4}[/-]\d\d?[/-]\d{2,4}|(?<=on )\d\d?/\d\d?|(?<=in )(?:19|20)\d\d\b|\d\d?:\d\d)"
    r"|(?P<bound>[<>]=?\s*)?(?P<number>\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:\.\d+)?|\.\d+)"
    r"(?P<percent>\s*(?:%|percent))?(?P<time>\s*(?:days?|weeks?|months?|years?) ago)?"
    r"|(?P<stop>[,;]|\b(?:and|but|with)\b)"
    r"|[^\W\d_][^\W_]*"
)


def value_after(note: NoteText, start: int, end: int, *, percent: bool) -> tuple[float, int] | None:
    """The value and where it ends. With `percent`, only a percentage will do.

    "<5" gives a value just under 5.
    """
    last = note.sentences.around(start, end)[1]
    for words, part in enumerate(_PART.finditer(note.folded, end, last)):
        if part["stop"] or words > _MOST_WORDS_BETWEEN:
            break
        if part["number"] and not part["time"] and (part["percent"] or not percent):
            value = float(part["number"].replace(",", ""))
            if note.folded[part.start() - 2 : part.start()] == " -":
                value = -value
            nudge = {"<": -1e-9, ">": 1e-9}.get((part["bound"] or "").strip(), 0)
            return value + nudge * max(1, abs(value)), part.end()
    return None
