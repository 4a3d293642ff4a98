"""Excel workbooks. Each visible sheet is a table."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from studies.importing import limits
from studies.importing.files import File
from studies.importing.markup import whole_characters
from studies.importing.tables import IsKnown, Row, Table, cell_text, table_under_header
from studies.refusal import Refusal

EXCEL_CELL = 32_767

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
        if (
            sum(part.file_size for part in zipfile.ZipFile(stream).infolist())
            > limits.MAX_WORKBOOK_BYTES
        ):
            size = limits.in_words(limits.MAX_WORKBOOK_BYTES)
            raise Refusal(f"Unpacked, the workbook is over {size}, the limit. Save it as CSV.")
        book = stack.enter_context(
            closing(openpyxl.load_workbook(stream, read_only=True, data_only=True))
        )
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return [
        table_under_header(
            f"{file.name}, sheet {sheet.title}" if len(sheets) > 1 else file.name,
            partial(_rows, file, sheet, sheet.max_row),
            is_known,
        )
        for sheet in sheets
    ]


def _rows(file: File, sheet: Any, stated_rows: int | None) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state too few rows, and the rest would go unread
    width = 0
    with _damage_refused():
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells = [_text(cell, number) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            width = max(width, len(cells))
            file.fraction = min(1, number / (stated_rows or 10**6))
            yield number, cells + [""] * (width - len(cells))


def _text(cell: Any, number: int) -> str:
    value = cell.value
    if isinstance(value, str):
        if cell.data_type == "e" and value != "#N/A":
            raise Refusal(f"Cell {cell.coordinate} holds an Excel error in place of its value.")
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
