"""The sentence around a place in a note, through hard wraps but not across the items of a list."""

import re
from bisect import bisect_right

from screening.text.spans import Span

# However long a sentence runs, a mention's context is no further off than this.
REACH = 600

_NOT_AN_END = ("dr", "mr", "mrs", "ms", "vs", "approx", "st")
_STOP = re.compile(
    r"[.!;\n](?:(?<=\n)|(?=\s|[a-z]{3})"
    + "".join(rf"(?<!\b{word}\.)" for word in _NOT_AN_END)
    + r"(?<!\.[a-z]\.)(?<!\n\d\.))"
)
BULLET = re.compile(r"[ \t]*+(?:[-*•·]|\(?\d\d?[.)]\s|\[.?\]|[☐☑☒])")
_LABEL = re.compile(r"[ \t]*+[A-Z][\w/&' -]{0,40}[:?]")
_GOES_ON = re.compile(
    r"(?:[,(/-]|\b(?:of|or|and|for|no|not|nor|any|with|without|the|an?|to|denies|denied|is|was|in))$"
)
_FULL_LINE, _SHORT_LINE = 50, 22


class Sentences:
    def __init__(self, text: str, folded: str) -> None:
        """`text` has plain line ends."""
        self._text, self._folded = text, folded
        self._stops = [stop.end() for stop in _STOP.finditer(folded)]
        self._ends: dict[int, bool] = {}

    def around(self, start: int, end: int) -> Span:
        stops, n = self._stops, bisect_right(self._stops, start) - 1
        while n >= 0 and start - stops[n] < REACH and not self._is_an_end(stops[n]):
            n -= 1
        first = max(stops[n] if n >= 0 else 0, start - REACH)
        n = bisect_right(stops, end)
        while n < len(stops) and stops[n] - end < REACH and not self._is_an_end(stops[n]):
            n += 1
        return first, min(stops[n] if n < len(stops) else len(self._text), end + REACH)

    def _is_an_end(self, after: int) -> bool:
        if self._text[after - 1] != "\n":
            # "C. diff" goes on, and "hepatitis B. Pneumonia" does not.
            is_initial = (
                self._text[after - 1] == "."
                and not self._text[max(0, after - 3) : after - 2].strip()
            )
            return not is_initial or self._text[after : after + 3].lstrip()[:1].isupper()
        if after not in self._ends:
            self._ends[after] = not self._is_a_wrap(after)
        return self._ends[after]

    def line_before(self, after: int) -> str:
        return self._text[max(0, after - 200) : after - 1].rpartition("\n")[2].strip()

    def _is_a_wrap(self, after: int) -> bool:
        line = self.line_before(after)
        following = self._text[after : after + 80].partition("\n")[0].strip()
        if not (line and following) or BULLET.match(following):
            return False
        if _GOES_ON.search(line[-9:].lower()):
            return not (_LABEL.match(following) and line.lower().endswith((",", "no")))
        if _LABEL.match(following):
            return False
        if line[-1] in ":?":
            return True
        if following[0].islower():
            return len(line) > _SHORT_LINE or not (line[0].islower() or line.startswith("No "))
        # A capital after a full line may start a name, an abbreviation or a new statement.
        return len(line) > _FULL_LINE and not (following[0].isupper() and following[1:2].islower())
