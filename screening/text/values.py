"""The number that a sentence gives for something: "IgE 340", "FEV1 was 2.1 L (62%)"."""

import re

from screening.text.context import NoteText

_MOST_WORDS_BETWEEN = 5
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NUMBER = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:\.\d+)?|\.\d+"
_PART = re.compile(
    # Numbers that are not the value: dates, times and reference ranges.
    r"\d{1,4}[/-]\d\d?[/-]\d{2,4}|on \d\d?/[\d/]+|in (?:19|20)\d\d\b|\d\d?:\d\d|at \d{4}\b"
    rf"|\b{_MONTH}\.? \d\d?\b(?:,? (?:19|20)\d\d\b)?"
    r"|\((?:\d\d?/[\d/]+|(?:19|20)\d\d|(?:ref|normal|nl)[^)]*)\)"
    r"|\d+\s*(?:hours?|days?|weeks?|months?|years?) ago"
    r"|(?:(?P<below><(?!=)|less than|under|below)\s*"
    r"|(?P<above>>(?!=)|(?:greater|more) than|over|above)\s*)?"
    rf"(?P<number>{_NUMBER})(?:\s*(?:-|to)\s*(?P<upper>{_NUMBER}))?(?P<percent>\s*(?:%|percent))?"
    # A comma ends the clause, unless all that follows is the same thing's value.
    r"|(?P<stop>;|,(?!\s*(?:total|serum|\d))|\b(?:and|but|with)\b)"
    r"|[^\W\d_][^\W_]*"
)
# A number alone after a line end or a full stop: "Temp. 39".
_ON_ITS_OWN = re.compile(r"\.?[ \t]*+\n?[ \t]*+\d++(?:[.,]\d+)*+%?(?![.)]\s+\w)")


def values_after(note: NoteText, start: int, end: int, *, percent: bool) -> tuple[list[float], int]:
    """The value, or both ends of a range, and where it ends. "<5" is just under 5.

    With `percent`, a percentage is preferred to the numbers before it.
    """
    found: tuple[list[float], int] = [], end
    alone = _ON_ITS_OWN.match(note.folded, end)
    last = max(note.sentences.around(start, end)[1], alone.end() if alone else 0)
    for words, part in enumerate(_PART.finditer(note.folded, end, last)):
        if part["stop"] or words > _MOST_WORDS_BETWEEN:
            break
        if part["number"] and (part["percent"] or not found[0]):
            nudge = 1 + 1e-9 * (bool(part["above"]) - bool(part["below"]))
            values = [
                float(n.replace(",", "")) * nudge for n in (part["number"], part["upper"]) if n
            ]
            if note.folded[part.start("number") - 2 : part.start("number")] == " -":
                values.append(-values[0])  # a minus sign, or only a dash
            found = values, part.end()
            if part["percent"] or not percent:
                break
    return found
