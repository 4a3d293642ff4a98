"""A note's sections, from its headings. A section runs to the next heading."""

import re
import tomllib
from bisect import bisect_right
from importlib.resources import files
from typing import NamedTuple

_DATA = tomllib.loads(files(__package__).joinpath("sections.toml").read_text(encoding="utf-8"))
_KNOWN = {heading: name for name, others in _DATA["known"].items() for heading in (name, *others)}
_NAME = r"[A-Za-z][A-Za-z/&' -]{0,60}+"
# At the start of a line, or in capitals after a sentence or a wide gap.
_LABEL = re.compile(
    rf"\n[ \t#*]*+(?:\d\d?[.)] +)?({_NAME})\**(:|(?=\n)|\Z)|[.\s] ([A-Z][A-Z/& ]{{1,60}}+):"
)
_ALONE = re.compile(r"\**[ \t]*(?:\n|\Z)")


class Section(NamedTuple):
    heading: str = ""
    # Its usual name, if it has one.
    name: str = ""

    def is_called(self, words: str) -> bool:
        wanted = _KNOWN.get(words, words)
        heading = " ".join(re.findall(r"[^\W_]+", self.heading))
        return f" {words} " in f" {heading} " or f" {wanted} " in f" {self.name} "


class Sections:
    def __init__(self, text: str) -> None:
        """`text` has plain line ends."""
        self._starts, self._sections = [0], [Section()]
        text = "\n" + text
        for label in _LABEL.finditer(text):
            written = (label[1] or label[3]).strip()
            heading = " ".join(written.lower().split())
            name, has_colon = _KNOWN.get(heading, ""), label[2] != ""
            if name:
                # A wrapped line that happens to be just "plan" is no heading.
                opens = has_colon or written[0].isupper()
            elif heading in _DATA["inside"].get(self._sections[-1].name, ()):
                opens = False
            elif has_colon:
                # A label with text after it is a form's, as in "Fever: no", unless in capitals or
                # after a blank line.
                apart = (
                    text[max(0, label.start() - 80) : label.start()].rpartition("\n")[2].strip()
                    == ""
                )
                opens = written.isupper() or (
                    written[0].isupper()
                    and heading.count(" ") < 4
                    and (apart or bool(_ALONE.match(text, label.end())))
                )
            else:
                before = text[max(0, label.start() - 80) : label.start()].rpartition("\n")[2]
                opens = written.isupper() and len(written) > 3 and not before.strip()
            if opens:
                self._starts.append(label.start())
                self._sections.append(Section(heading, name))

    def at(self, position: int) -> Section:
        return self._sections[bisect_right(self._starts, position) - 1]
