"""Comma-, semicolon-, tab- and pipe-separated text."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import Any

from bs4.dammit import UnicodeDammit

from studies.importing import limits
from studies.importing.files import File
from studies.importing.markup import ENCODINGS
from studies.importing.tables import (
    HEADER_SEARCH_ROWS,
    IsKnown,
    Row,
    Table,
    find_header,
    table_under_header,
)
from studies.refusal import Refusal

SEPARATORS = ",;\t|"
_CHUNK = 2**20
_NOT_ONE_ENCODING = "is not text in one encoding. Save it again as CSV UTF-8."
# A curly quote, a dash, a hard space or an accented letter, as UTF-8 writes it.
_UTF8_CHARACTER = re.compile(rb"\xe2\x80[\x90-\xa6]|\xc2\xa0|\xc3[\xa0-\xbf]")

csv.field_size_limit(limits.MAX_CELL_CHARACTERS)


def encoding_of(file: File, *, glance: bool) -> str:
    with file.open() as stream:
        chunks = iter(lambda: stream.read(_CHUNK) + stream.readline(_CHUNK), b"")
        # Only bytes beyond ASCII tell the encodings apart, and the first may come late.
        telling = next((c for c in islice(chunks, 16 if glance else None) if not c.isascii()), b" ")
    even = telling + b"\0" * (len(telling) % 2)  # UTF-16 has two bytes to a unit
    encoding = UnicodeDammit(even, user_encodings=ENCODINGS).original_encoding or ""
    if not encoding.startswith("utf") and (encoding != "cp1252" or _UTF8_CHARACTER.search(telling)):
        raise Refusal(f"The file {_NOT_ONE_ENCODING}")
    return encoding


@contextmanager
def lines_of(file: File, encoding: str) -> Iterator[Iterator[str]]:
    with file.open(as_lines=True) as stream:
        text = io.TextIOWrapper(stream, encoding, newline="")
        try:
            yield chain([text.readline().removeprefix("\ufeff")], text)
        except UnicodeError:
            where = f"About {min(1, file.fraction):.0%} of the way through"
            raise Refusal(f"{where}, the file {_NOT_ONE_ENCODING}") from None


def _rows(
    file: File, encoding: str, separator: str, quoted: bool = True, spaced: bool = False
) -> Iterator[Row]:
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    number = 0
    try:
        with lines_of(file, encoding) as lines:
            rows = csv.reader(
                lines, delimiter=separator, quoting=quoting, skipinitialspace=spaced, strict=True
            )
            for number, cells in enumerate(rows, 1):
                yield number, cells
    except csv.Error as error:
        if "field limit" in str(error):
            fault = f"has a cell of over {limits.MAX_CELL_CHARACTERS:,} characters, the limit"
        else:
            fault = (
                "has a quotation mark that is not closed or not doubled, or the file is cut short"
            )
        raise Refusal(f"Row {number + 1:,} {fault}.") from None


def _uses_quotes(file: File, encoding: str, separator: str, most_lines: int | None) -> bool:
    """Databases write tabs and pipes with no quoting, so a note there may start with a quote."""
    if separator not in "\t|":
        return True
    quoted = re.compile(rf'(?:^|[{separator}])"')
    whole_cell = re.compile(r'"(?:[^"]|"")*+"')
    widths, stray = set[int](), False
    with lines_of(file, encoding) as lines:
        for line in islice(lines, most_lines):
            if line.strip() and (widths or separator in line):
                widths.add(line.count(separator))
            if len(widths) > 1:  # a row runs over several lines, which takes quoting
                return True
            if '"' in line and not stray and quoted.search(line):
                cells = line.rstrip("\r\n").split(separator)
                stray = any(cell[:1] == '"' and not whole_cell.fullmatch(cell) for cell in cells)
    return not stray


def read_delimited(file: File, is_known: IsKnown, *, glance: bool) -> Table:
    encoding = encoding_of(file, glance=glance)

    def fit(separator: str) -> tuple[int, int]:
        top: list[Row] = []
        with suppress(Refusal):
            top.extend(islice(_rows(file, encoding, separator), HEADER_SEARCH_ROWS))
        header = find_header(top, is_known)
        agreeing = sum(len(cells) == len(header.cells) for _, cells in top)
        return header.fit[0], agreeing * (header.fit[1] - 1)

    separator = max(SEPARATORS, key=fit)
    quoted = _uses_quotes(file, encoding, separator, 2000 if glance else None)
    rows = partial(_rows, file, encoding, separator, quoted)
    later_names = find_header(list(islice(rows(), HEADER_SEARCH_ROWS)), is_known).cells[1:]
    # As people type it: "a, b, c".
    spaced = bool(later_names) and all(name.startswith(" ") for name in later_names)
    return table_under_header(file.name, partial(rows, spaced), is_known)
