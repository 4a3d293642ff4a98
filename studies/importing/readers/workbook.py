"""Excel workbooks. Each sheet is a table."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from studies.importing import limits
from studies.importing.dates import readings
from studies.importing.files import File
from studies.importing.limits import EXCEL_CELL
from studies.importing.markup import whole_characters
from studies.importing.tables import IsKnown, Row, Table, cell_text, table_under_header
from studies.refusal import Refusal, about

_NO_VALUE = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f>(?:=|[^<]*</f>(?:<v ?/>|<v></v>)?</c>)'
)

# They are about styles and extensions, and one of them quotes a cell.
warnings.filterwarnings("ignore", module="openpyxl")


@contextmanager
def _damage_refused() -> Iterator[None]:
    try:
        yield
    except (Refusal, MemoryError):
        raise
    except Exception:  # openpyxl lets through whatever its ZIP and XML parsers raise
        raise Refusal("This is not an Excel workbook, or it is damaged. Save it again.") from None


def read_workbook(file: File, is_known: IsKnown, stack: ExitStack) -> list[Table]:
    stream = file.seekable(stack)
    with _damage_refused():
        archive = zipfile.ZipFile(stream)
        if sum(part.file_size for part in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
            size = limits.in_words(limits.MAX_WORKBOOK_BYTES)
            raise Refusal(f"Unpacked, the workbook is over {size}, the limit. Save it as CSV.")
        _refuse_false_formulas(archive)
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        stack.callback(book.close)
    tables = []
    for sheet in book.worksheets:
        name = f"{file.name}, sheet {sheet.title}" if len(book.worksheets) > 1 else file.name
        with about(f"Sheet {sheet.title}: " if len(book.worksheets) > 1 else ""):
            table = table_under_header(name, partial(_rows, file, sheet, sheet.max_row), is_known)
        tables.append(replace(table, hidden=sheet.sheet_state != "visible"))
    return tables


def _refuse_false_formulas(archive: zipfile.ZipFile) -> None:
    """Some programs save a note that starts with = as a formula, which then reads as empty."""
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            with archive.open(name) as part:
                tail = b""
                while chunk := part.read(2**20):
                    if b"</f>" in (text := tail + chunk) and (cell := _NO_VALUE.search(text)):
                        raise Refusal(
                            f"Cell {cell[1].decode()} is a formula with no value. If it is text "
                            "that starts with =, export the file again as CSV."
                        )
                    tail = chunk[-(2**16) :]


class _HalfConverted:
    """Excel turns another country's 05/01 into the wrong date, and leaves 25/01 as text."""

    def __init__(self) -> None:
        self._typed_days: dict[str, int] = {}
        self._as_text: set[str] = set()

    def see(self, cell: Any) -> None:
        value, days = cell.value, self._typed_days
        if isinstance(value, date):
            days[cell.column_letter] = max(value.day, days.get(cell.column_letter, 0))
        elif isinstance(value, str) and len(value) < 25 and len(readings(value)) == 1:
            self._as_text.add(cell.column_letter)

    def refuse(self) -> None:
        for column in sorted(self._as_text):
            if 0 < self._typed_days.get(column, 0) <= 12:
                raise Refusal(
                    f"In column {column}, Excel made dates of some cells and left others as text, "
                    "so it has probably swapped days and months. Import the original file."
                )


def _rows(file: File, sheet: Any, stated_rows: int | None) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state too few rows, and the rest would go unread
    width, dates = 0, _HalfConverted()
    with _damage_refused():
        for number, row in enumerate(sheet.iter_rows(), 1):
            if not row and number > limits.MAX_EMPTY_ROWS:  # openpyxl fills in any gap
                raise Refusal(f"A row's number is over {limits.MAX_EMPTY_ROWS:,}. Save it again.")
            cells = [_text(cell, number) for cell in row]
            for cell in row:
                dates.see(cell)
            while cells and not cells[-1]:
                cells.pop()
            width = max(width, len(cells))
            file.fraction = min(1, number / (stated_rows or 10**6))
            yield number, cells + [""] * (width - len(cells))
    dates.refuse()


def _text(cell: Any, number: int) -> str:
    value = cell.value
    if isinstance(value, str):
        if cell.data_type == "e" and value != "#N/A":
            raise Refusal(f"Cell {cell.coordinate} holds an Excel error. Put its value back.")
        text = whole_characters(unescape(value)) if "_x" in value else value
        if len(text) > EXCEL_CELL // 2 and len(text.encode("utf-16-le")) == 2 * EXCEL_CELL:
            raise Refusal(
                f"Row {number:,} has a cell of exactly {EXCEL_CELL:,} characters, where Excel cuts "
                "text off. Export the notes from their source again, without going through Excel."
            )
        return text
    if type(value) is int and value >= 10**15:
        return cell_text(float(value))
    if isinstance(value, int | float) and re.fullmatch("00+", cell.number_format or ""):
        return cell_text(value).zfill(len(cell.number_format))  # as the sheet shows it
    return cell_text(value)
