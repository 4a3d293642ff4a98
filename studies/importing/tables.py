"""What every reader gives: headings, and numbered rows of text."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from studies.importing.dates import readings
from studies.importing.fields import squeezed
from studies.refusal import Refusal

HEADER_SEARCH_ROWS = 30

# The number is the one that a spreadsheet or an editor shows beside the row.
Row = tuple[int, list[str]]
IsKnown = Callable[[str], bool]


@dataclass
class Table:
    name: str
    headings: list[str]
    # From the first row after the header, each time it is called.
    rows: Callable[[], Iterator[Row]]
    unit: str = "Row"
    # What messages call it, since its name may be a patient's.
    label: str = ""
    hidden: bool = False
    # Set by a reader that knows what it is reading.
    layout: str = ""
    # What the reader left out or noticed, in words, and how often.
    remarks: Counter[str] = field(default_factory=Counter)

    def position(self, *names: str) -> int | None:
        """Of the first of these columns that the table has."""
        own = [squeezed(heading) for heading in self.headings]
        return next((own.index(name) for name in map(squeezed, names) if name in own), None)

    def has(self, *names: str) -> bool:
        return all(self.position(name) is not None for name in names)


class Header(NamedTuple):
    number: int
    cells: list[str]
    fit: tuple[int, int]


def find_header(top: Sequence[Row], is_known: IsKnown) -> Header:
    """The first row that has known column names and is as wide as the table."""

    def fit(cells: list[str]) -> tuple[int, int]:
        known = sum(is_known(cell) for cell in set(cells) if len(cell) < 100)
        return known, sum(bool(cell.strip()) for cell in cells)

    rows = [Header(number, cells, fit(cells)) for number, cells in top]
    widths = Counter(row.fit[1] for row in rows if row.fit[1])
    usual = widths.most_common(1)[0][0] if widths else 0

    def merit(row: Header) -> tuple[bool, int, int]:
        # A title such as "Patient,Smith" is narrower than the table under it, and a cell that
        # says "Note" does not make a row with dates or numbers in it the header.
        is_names = not any(cell.strip()[:1].isdigit() for cell in row.cells)
        wide = row.fit[1] >= usual
        known = row.fit[0] if row.fit[0] > 1 or (is_names and wide) else 0
        return bool(row.fit[1]), min(known, 2), min(row.fit[1], usual)

    return max(rows, key=merit, default=Header(0, [], (0, 0)))


def table_under_header(name: str, rows: Callable[[], Iterator[Row]], is_known: IsKnown) -> Table:
    header = find_header(list(islice(rows(), HEADER_SEARCH_ROWS)), is_known)

    if (
        not header.fit[0]
        and header.fit[1] > 2
        and any(len(cell) > 5 and readings(cell) for cell in header.cells)
    ):
        raise Refusal(f"There is no header: row {header.number} holds data. Add a row of names.")

    def body() -> Iterator[Row]:
        # Files that were joined end to end repeat their header.
        return (row for row in rows() if row[0] > header.number and row[1] != header.cells)

    return Table(name, [cell.strip() for cell in header.cells] if header.fit[1] else [], body)


def cell_text(value: Any) -> str:
    """A typed cell as text: 123 and not 123.0."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and abs(value) >= 1e15:
        return f"{value:E}"  # its last digits are lost, so it must not pass for an id
    if isinstance(value, float | Decimal) and value == int(value):
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode()
    return str(value)
