"""Comma-, semicolon-, tab- and pipe-separated text."""

import csv
import io
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from bs4.dammit import UnicodeDammit

from studies.importing.tables import HEADER_SEARCH_ROWS, MAX_CELL_CHARACTERS, Row, find_header
from studies.refusal import Refusal

SEPARATORS = ",;\t|"
# In the order tried, after a byte-order mark.
ENCODINGS = ["utf-8", "cp1252"]
_CHUNK = 2**20

csv.field_size_limit(MAX_CELL_CHARACTERS)


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        chunks = iter(lambda: file.read(_CHUNK) + file.readline(_CHUNK), b"")
        # Only bytes beyond ASCII tell the encodings apart, and the first may come late.
        telling = next((chunk for chunk in chunks if not chunk.isascii()), b" ")
    even = telling + b"\0" * (len(telling) % 2)  # UTF-16 has two bytes to a unit
    return UnicodeDammit(even, user_encodings=ENCODINGS).original_encoding or "utf-8"


class DelimitedFile:
    def __init__(self, path: Path, is_known: Callable[[str], bool]) -> None:
        self._path = path
        self._encoding = _encoding(path)
        self._size = max(1, path.stat().st_size)
        self.fraction = 0.0
        self._separator = max(SEPARATORS, key=lambda each: self._fit(each, is_known))

    def _fit(self, separator: str, is_known: Callable[[str], bool]) -> tuple[int, int]:
        top: list[Row] = []
        with suppress(Refusal), closing(self._read(separator)) as rows:
            for row in islice(rows, HEADER_SEARCH_ROWS):
                top.append(row)
        return find_header(top, is_known).fit

    def rows(self) -> Iterator[Row]:
        return self._read(self._separator)

    def _read(self, separator: str) -> Generator[Row, None, None]:
        number = 0
        with self._path.open("rb") as raw:
            text = io.TextIOWrapper(raw, self._encoding, newline="")
            try:
                if text.read(1) != "\ufeff":
                    text.seek(0)
                for number, cells in enumerate(
                    csv.reader(text, delimiter=separator, strict=True), 1
                ):
                    if not number % 64:
                        self.fraction = raw.tell() / self._size
                    yield number, cells
            except UnicodeError:
                raise Refusal(
                    f"At or soon after row {number + 1:,}, the file is not text in one encoding. "
                    "Save it again as CSV UTF-8."
                ) from None
            except csv.Error as error:
                if "field limit" in str(error):
                    fault = f"has a cell of over {MAX_CELL_CHARACTERS:,} characters, the limit"
                else:
                    fault = (
                        "has a quotation mark that is not closed or not doubled. "
                        "The file may have been cut short"
                    )
                raise Refusal(f"Row {number + 1:,} {fault}.") from None
