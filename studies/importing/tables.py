"""What every reader gives: numbered rows of text, with a header somewhere near the top."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

HEADER_SEARCH_ROWS = 30
MAX_CELL_CHARACTERS = 5_000_000

# The number is the one that a spreadsheet shows beside the row.
Row = tuple[int, list[str]]


class Table(Protocol):
    fraction: float

    def rows(self) -> Iterator[Row]:
        """From the top, each time it is called."""


class Header(NamedTuple):
    number: int
    cells: list[str]
    fit: tuple[int, int]


def find_header(top: Sequence[Row], is_known: Callable[[str], bool]) -> Header:
    """The first row with the most known column names, and failing those the most cells."""
    candidates = [
        Header(
            number,
            cells,
            (
                sum(is_known(cell) for cell in set(cells) if len(cell) < 100),
                sum(bool(cell.strip()) for cell in cells),
            ),
        )
        for number, cells in top
    ]
    return max(candidates, key=lambda each: each.fit, default=Header(0, [], (0, 0)))
