"""A note's sections, from its headings. A section runs to the next heading."""

import re
import tomllib
from bisect import bisect_right
from importlib.resources import files
from typing import NamedTuple

_DATA = tomllib.loads(files(__package__).joinpath("sections.toml").read_text(encoding="utf-8"))
_KNOWN = {heading: name for name, others in _DATA["known"].items() for heading in (name, *others)}
_NAME = r"[A-Za-z][A-Za-z/&' -]{0,60}+"
# At the start of a line, or else after a sentence or a wide gap.
_LABEL = re.compile(
    rf"\n[ \t#*]*+(?:\d\d?[.)] +)?({_NAME})(?:\(\w+\))?\**(:|(?=\n)|\Z)?"
    r"|[.\s] ([A-Z][A-Za-z/& ]{1,40}+):"
)
_ALONE = re.compile(r"\**[ \t]*(?:\n|\Z)")
_BLANK_LINE = re.compile(r"\n[ \t]*\n")


def plain_words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


_BY_WORDS = {plain_words(heading): name for heading, name in _KNOWN.items()}


def starts_words(words: str, text: str) -> bool:
    """Whether the text has these words. The last may go on, as consult does in consultation."""
    wanted = words.removesuffix("s") if len(words) > 4 else f"{words} "
    return f" {wanted}" in f" {plain_words(text)} "


class Section(NamedTuple):
    heading: str = ""
    # Its usual name, if it has one.
    name: str = ""
    # The usual section that it may be a part of, as LUNGS is of FINDINGS.
    parent: str = ""

    def is_called(self, words: str) -> bool:
        usual = self.name or self.parent
        return starts_words(words, self.heading) or starts_words(_BY_WORDS.get(words, words), usual)


class Sections:
    def __init__(self, text: str) -> None:
        """`text` has plain line ends."""
        self._text = "\n" + text
        self._starts, self._sections = [0], [Section()]
        # Where each section's text begins, if that is on its heading's line.
        self._inline: list[int | None] = [None]
        for label in _LABEL.finditer(self._text):
            written = (label[1] or label[3]).strip()
            if " - " in written and written.partition(" - ")[0].lower() in _KNOWN:  # "Plan - rest"
                written = written.partition(" - ")[0]
            elif label[1] and label[2] is None:
                continue
            heading, last = " ".join(written.lower().split()), self._sections[-1]
            if self._opens(label, written, heading):
                name = _KNOWN.get(heading, "")
                self._starts.append(label.start())
                parent = "" if name else last.name or last.parent
                self._sections.append(Section(heading, name, parent))
                self._inline.append(None if _ALONE.match(self._text, label.end()) else label.end())

    def _opens(self, label: "re.Match[str]", written: str, heading: str) -> bool:
        if heading in _KNOWN:  # a wrapped line that happens to be just "plan" is no heading
            return label[2] == ":" or written[0].isupper()
        current = self._sections[-1].name
        if heading in _DATA["inside"].get(current, ()):
            return False
        if label[3]:
            return written.isupper()
        line_above = self._text[max(0, label.start() - 80) : label.start()].rpartition("\n")[2]
        is_apart = not line_above.strip()
        if not label[2]:
            return written.isupper() and len(written) > 3 and is_apart
        # Any other label with text after it is a form's, as in "Fever: no".
        stands_out = (
            is_apart or current == "family history" or _ALONE.match(self._text, label.end())
        )
        is_a_title = written[0].isupper() and heading.count(" ") < 4
        return written.isupper() or (is_a_title and bool(stands_out))

    def at(self, position: int) -> Section:
        return self._sections[self.number(position)]

    def number(self, position: int) -> int:
        return bisect_right(self._starts, position) - 1

    def surely_in(self, position: int) -> str:
        """The usual name, unless the heading had text beside it and that paragraph has ended."""
        n = self.number(position)
        if (start := self._inline[n]) is not None and (
            position - start > 3000 or _BLANK_LINE.search(self._text, start, position + 1)
        ):
            return ""
        return self._sections[n].name
