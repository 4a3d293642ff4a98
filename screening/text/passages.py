"""Cutting a note into passages.

A blank line ends a passage, a bare heading joins what follows it, and text that is too long to
take in at a glance is cut at sentence ends. Every character but white space is in one passage.
"""

import re
from collections.abc import Iterator

from screening.text.spans import Span

# Raise it when a change moves any passage's ends: screening then starts afresh.
VERSION = 1
LONGEST = 1000
_SHORTEST_PIECE = 200
_LONGEST_HEADING = 80

_BLANK_LINE = re.compile(r"\n[^\S\n]*+\n\s*+")
_NOT_AN_END = ("Dr", "Mr", "Mrs", "Ms", "St", "vs", "approx", "No", "Pt", "pt")
# The places to cut, best first. Each match ends where the next passage starts.
_CUTS = [
    re.compile(r"(?<![:\s])[^\S\n]*+\n\s*+(?=[A-Z][A-Z /&-]{2,40}:)"),
    re.compile(
        r"[.?!]"
        + "".join(rf"(?<!\b{word}\.)" for word in _NOT_AN_END)
        + r"(?<!\b[A-Za-z]\.)(?<!\n\d\.)(?<!\n\d\d\.)[\"')\]]?\s++(?![a-z])"
    ),
    re.compile(r"[.?!;]\s++"),
    re.compile(r"\n\s*+"),
    re.compile(r"\s++"),
]
_VISIBLE = re.compile(r"\S")


def plain_line_ends(text: str) -> str:
    """The same offsets, with each line ending in one line feed."""
    if "\r" in text:
        return text.replace("\r\r\n", "  \n").replace("\r\n", " \n").replace("\r", "\n")
    return text


def is_bare_heading(block: str) -> bool:
    if block[-1] == ":":
        return True
    return block.isupper() and ":" not in block and block[-1] not in ".?!"


def cut(text: str) -> list[Span]:
    text = plain_line_ends(text)
    spans: list[Span] = []
    heading_start, end = None, 0
    for start, end in _blocks(text):
        if end - start <= _LONGEST_HEADING and is_bare_heading(text[start:end]):
            heading_start = start if heading_start is None else heading_start
            continue
        if heading_start is not None:
            start, heading_start = heading_start, None
        if end - start <= LONGEST:
            spans.append((start, end))
        else:
            spans.extend(_pieces(text, start, end))
    if heading_start is not None:
        spans.extend(_pieces(text, heading_start, end))
    return spans


def _blocks(text: str) -> Iterator[Span]:
    """The text between blank lines, without white space at either end."""
    start, last = len(text) - len(text.lstrip()), len(text.rstrip())
    for gap in _BLANK_LINE.finditer(text, start, last):
        end, following = gap.span()
        while text[end - 1].isspace():
            end -= 1
        yield start, end
        start = following
    if start < last:
        yield start, last


def _pieces(text: str, start: int, end: int) -> Iterator[Span]:
    while end - start > LONGEST:
        # Aim at pieces of equal length, so that no scrap is left over.
        aim = start + (end - start) // (1 + (end - start) // LONGEST)
        latest = min(start + LONGEST, end - _SHORTEST_PIECE)
        at = _best_cut(text, start + _SHORTEST_PIECE, latest, aim)
        yield start, start + len(text[start:at].rstrip())
        visible = _VISIBLE.search(text, at, end)
        start = visible.start() if visible else end
    yield start, end


def _best_cut(text: str, low: int, high: int, aim: int) -> int:
    for pattern in _CUTS:
        if places := [m.end() for m in pattern.finditer(text, low, high) if m.end() < high]:
            return min(places, key=lambda place: abs(place - aim))
    return high
