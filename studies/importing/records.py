"""A file's rows as checked fields. Messages name a row and a column, and never quote a cell."""

import re
from collections.abc import Iterator, Mapping
from datetime import date
from functools import partial
from itertools import islice
from pathlib import Path

from studies.importing.dates import AmbiguousDates, BadDate, DateColumn
from studies.importing.delimited import DelimitedFile
from studies.importing.fields import FIELDS, column_key
from studies.importing.mapping import map_columns, squeezed
from studies.importing.tables import HEADER_SEARCH_ROWS, Row, Table, find_header
from studies.refusal import Refusal

MAX_ID_LENGTH = 200
MAX_COLUMNS = 2000

# How R, SQL, SAS and Excel write a missing date.
_NO_DATE = {"", "na", "n/a", "#n/a", "null", "none", "nan", "nat", ".", "\\n"}
_ROUNDED_BY_EXCEL = re.compile(r"\d(?:[.,]\d+)?E\+\d\d", re.IGNORECASE)
_THOUSANDS = re.compile(r"\d{1,3}(?:[,.\s]\d{3})+")


class Records:
    def __init__(
        self,
        path: Path,
        kind: str,
        chosen: Mapping[str, str] | None = None,
        date_order: str | None = None,
    ) -> None:
        fields, chosen = FIELDS[kind], chosen or {}
        known = {squeezed(n) for f in fields for n in (f.name, *f.aliases, chosen.get(f.name, ""))}

        def is_known(cell: str) -> bool:
            return squeezed(cell) in known - {""}

        self._table: Table = DelimitedFile(path, is_known)
        header = find_header(list(islice(self._table.rows(), HEADER_SEARCH_ROWS)), is_known)
        if not any(header.fit):
            raise Refusal("The file is empty.")
        if len(header.cells) > MAX_COLUMNS:
            raise Refusal(f"The file has over {MAX_COLUMNS:,} columns, the limit.")
        self._header_row = header.number
        self.headings = [cell.strip() for cell in header.cells]
        self.positions = map_columns(self.headings, fields, chosen)
        self._needed = 1 + max(self.positions[f.name] for f in fields if f.required)
        self.others = self._other_columns({field.name for field in fields})
        self._dates = {
            name: DateColumn(partial(self._column, position), date_order)
            for name, position in self.positions.items()
        }

    def _other_columns(self, reserved: set[str]) -> dict[str, int]:
        others: dict[str, int] = {}
        for position, heading in enumerate(self.headings):
            key = column_key(heading)
            if key and position not in self.positions.values():
                repeated = key in others or key in reserved
                others[f"{key}_{position + 1}" if repeated else key] = position
        return others

    @property
    def fraction(self) -> float:
        return self._table.fraction

    def _body(self) -> Iterator[Row]:
        return (row for row in self._table.rows() if row[0] > self._header_row)

    def _column(self, position: int) -> Iterator[str]:
        return (cells[position] for _, cells in self._body() if len(cells) > position)

    def __iter__(self) -> Iterator["Record"]:
        width, empty = len(self.headings), True
        # Cells past the last heading mean that a separator inside a value has shifted the row.
        named = max(n for n, heading in enumerate(self.headings, 1) if heading)
        for number, cells in self._body():
            if not any(cell and not cell.isspace() for cell in cells) or cells == self.headings:
                continue
            if len(cells) < self._needed or any(cell.strip() for cell in cells[named:]):
                raise Refusal(
                    f"Row {number:,} has {len(cells):,} cells, but the header has {named:,}. "
                    "A value that holds a separator or a line break must be in quotation marks."
                )
            empty = False
            yield Record(self, number, cells + [""] * (width - len(cells)))
        if empty:
            raise Refusal("The file has a header but no rows.")

    def fault(self, number: int, field: str, complaint: str) -> Refusal:
        heading = self.headings[self.positions[field]]
        return Refusal(f"Row {number:,}, column '{heading}': {complaint}.")

    def read_date(self, field: str, value: str) -> date:
        return self._dates[field].read(value)


class Record:
    __slots__ = ("_cells", "_file", "number")

    def __init__(self, file: Records, number: int, cells: list[str]) -> None:
        self._file, self.number, self._cells = file, number, cells

    def fault(self, field: str, complaint: str) -> Refusal:
        return self._file.fault(self.number, field, complaint)

    def _cell(self, position: int) -> str:
        # PostgreSQL cannot store NUL. A space keeps the offsets and the word boundary.
        return self._cells[position].replace("\0", " ")

    def text(self, field: str) -> str:
        """Exactly as written."""
        position = self._file.positions.get(field)
        return "" if position is None else self._cell(position)

    def value(self, field: str) -> str:
        return self.text(field).strip()

    def others(self) -> dict[str, str]:
        return {name: self._cell(n).strip() for name, n in self._file.others.items()}

    def id(self, field: str) -> str:
        value = self.value(field)
        if not value:
            raise self.fault(field, "the id is blank")
        if len(value) > MAX_ID_LENGTH or "\n" in value or "\r" in value:
            raise self.fault(field, f"an id is one line of at most {MAX_ID_LENGTH} characters")
        if "+" in value and _ROUNDED_BY_EXCEL.fullmatch(value):
            raise self.fault(
                field,
                "a spreadsheet has rounded this id to a number like 1.2E+15. "
                "Export the file again with the ids as text",
            )
        return value

    def optional_date(self, field: str) -> date | None:
        value = self.value(field)
        if value.casefold() in _NO_DATE:
            return None
        try:
            return self._file.read_date(field, value)
        except AmbiguousDates as error:
            advice = "Choose the date order when you import (--date-order on the command line)"
            raise self.fault(field, f"the date {error}. {advice}") from None
        except BadDate as error:
            raise self.fault(field, f"the value {error}") from None

    def date(self, field: str) -> date:
        if day := self.optional_date(field):
            return day
        raise self.fault(field, "the date is blank")

    def number_in(self, field: str) -> float:
        value = self.value(field)
        # A score's comma is a decimal comma, and an offset's mark can only separate thousands.
        if field != "score" and _THOUSANDS.fullmatch(value):
            value = re.sub(r"\D", "", value)
        try:
            return float(value.replace(",", "."))
        except ValueError:
            raise self.fault(field, "the value is not a number") from None
