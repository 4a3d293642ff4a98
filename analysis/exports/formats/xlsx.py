"""Excel. Text too long for a cell, and rows too many for a sheet, carry on in the next."""

import pickle
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any
from zipfile import ZipFile

import xlsxwriter
from django.conf import settings

from analysis.exports.columns import Column, Sheet, dictionary
from studies.batches import batched
from studies.importing.limits import EXCEL_CELL as CELL

ROWS = 1_048_576 - 1


def _pieces(text: str) -> list[str]:
    """Excel counts an emoji as two characters."""
    pieces = []
    while len(text) > CELL // 2 and len(units := text[: CELL + 1].encode("utf-16-le")) > 2 * CELL:
        pieces.append(units[: 2 * CELL].decode("utf-16-le", "ignore"))
        text = text[len(pieces[-1]) :]
    return [*pieces, text]


def _in_cells(sheet: Sheet, scratch: IO[bytes]) -> Sheet:
    """The header comes first, so the rows wait on disk until the longest text is known."""
    widths = dict.fromkeys(sheet.positions("text"), 1)
    for rows in batched(sheet.rows):
        for row in rows:
            for n in widths:
                if row[n] and len(row[n]) > CELL // 2:
                    widths[n] = max(widths[n], len(_pieces(row[n])))
        pickle.dump(rows, scratch)
    long = {n: width for n, width in widths.items() if width > 1}
    more = [
        Column(
            f"{sheet.columns[n].name}_part_{part}", "text", f"{sheet.columns[n].name}, continued"
        )
        for n, width in long.items()
        for part in range(2, width + 1)
    ]

    def rows_again() -> Iterator[Sequence[Any]]:
        scratch.seek(0)
        with suppress(EOFError):
            while True:
                for row in pickle.load(scratch):
                    cells = list(row)
                    for n, width in long.items():
                        cells[n], *rest = _pieces(cells[n] or "")
                        cells += rest + [""] * (width - 1 - len(rest))
                    yield cells

    return Sheet([*sheet.columns, *more], rows_again())


def _add(book: Any, name: str, sheet: Sheet) -> int:
    shown = {"text": "@", "date": "yyyy-mm-dd", "datetime": "yyyy-mm-dd hh:mm:ss"}
    styles = [book.add_format({"num_format": shown.get(c.kind, "General")}) for c in sheet.columns]

    def new_page(number: int) -> Any:
        page = book.add_worksheet(name if number == 1 else f"{name} {number}")
        page.freeze_panes(1, 0)
        for n, column in enumerate(sheet.columns):
            page.set_column(n, n, 20 if column.kind in ("text", "datetime") else 14)
            page.write_string(0, n, column.name, book.add_format({"bold": True}))
        return page

    page, count = new_page(1), 0
    for row in sheet.rows:
        if count and not count % ROWS:
            page = new_page(1 + count // ROWS)
        at, count = 1 + count % ROWS, count + 1
        for n, (column, value) in enumerate(zip(sheet.columns, row, strict=True)):
            if value is None or value == "":
                continue
            if column.kind == "text":
                if value.startswith("<r>") and value.endswith("</r>"):
                    # XlsxWriter would take this for its own markup, and write it unescaped.
                    page.write_rich_string(at, n, value[:1], value[1:2], value[2:], styles[n])
                else:
                    page.write_string(at, n, value, styles[n])
            elif column.kind == "datetime":
                page.write_datetime(at, n, value.replace(tzinfo=None, microsecond=0), styles[n])
            elif column.kind == "date" and value.year < 1900:  # before Excel's calendar begins
                page.write_string(at, n, value.isoformat())
            else:
                page.write(at, n, value, styles[n])
    return count


@contextmanager
def _no_archive_left_open() -> Iterator[None]:
    """XlsxWriter abandons its ZIP on a failed write, which then prints a traceback of its own."""
    try:
        yield
    except xlsxwriter.exceptions.FileCreateError as error:
        for frame, _ in traceback.walk_tb(error.args[0].__traceback__):
            for each in frame.f_locals.values():
                if isinstance(each, ZipFile):
                    with suppress(OSError, ValueError):
                        each.close()
        raise


def write(sheet: Sheet, out: IO[bytes]) -> int:
    with (
        _no_archive_left_open(),
        tempfile.TemporaryDirectory(dir=settings.SCRATCH) as folder,
        tempfile.TemporaryFile(dir=folder) as scratch,
        xlsxwriter.Workbook(
            out, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        ) as book,
    ):
        fitted = _in_cells(sheet, scratch)
        count = _add(book, "data", fitted)
        _add(book, "dictionary", dictionary(fitted.columns))
    return count
