"""A table's rows as checked fields. Messages name a row and a column, and never quote a cell."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date

from studies.importing import limits
from studies.importing.dates import BadDate, DateColumn
from studies.importing.fields import FIELDS, column_key
from studies.importing.mapping import ColumnMap
from studies.importing.numbers import WholeNumbers
from studies.importing.tables import Table
from studies.refusal import Refusal

# How R, SQL, SAS and Excel write a missing value.
MISSING = {"", "na", "n/a", "#n/a", "null", "none", "nan", "nat", ".", "\\n"}
_NO_ID = ("NULL", "#N/A", "\\N")
# What database clients and reports print around a table.
_FURNITURE = re.compile(
    r"(?i)[-+= ]{3,}|\(?[\d,]+ rows?( affected| selected)?\)?\.?|total( rows| records)?:? ?[\d,]+"
)
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d\d", re.IGNORECASE)
_WHOLE_NUMBERS = ("start", "end", "line", "version")
# Some exports write ="00123" so that Excel keeps the zeros.
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')


def _is_furniture(cells: list[str]) -> bool:
    if len(cells) > 1 and cells[1][:1].isalnum() and cells[-1]:  # most rows, and quickly
        return False
    words = " ".join(cell.strip() for cell in cells if cell.strip())
    return len(words) < 2000 and _FURNITURE.fullmatch(words) is not None


class BadRow(Refusal):
    pass


class Records:
    def __init__(self, table: Table, columns: ColumnMap, content: str, prefix: str) -> None:
        self.table, self.columns, self.prefix = table, columns, prefix
        self.positions = columns.positions
        self.dates: Mapping[str, DateColumn] = {}
        self.whole_numbers = WholeNumbers(lambda: self.values_of(*_WHOLE_NUMBERS))
        self.remarks: Counter[str] = Counter()
        used = {n for positions in self.positions.values() for n in positions}
        reserved = {field.name for field in FIELDS[content]}
        self.others: dict[str, int] = {}
        for position, heading in enumerate(table.headings):
            if (key := column_key(heading)) and position not in used:
                repeated = key in self.others or key in reserved
                self.others[f"{key}_{position + 1}" if repeated else key] = position

    def values_of(self, *fields: str) -> Iterator[str]:
        if positions := [n for field in fields for n in self.positions.get(field, ())]:
            rows = self.table.rows()
            yield from (cells[n] for _, cells in rows for n in positions if n < len(cells))

    def __iter__(self) -> Iterator["Record"]:
        headings, empty_rows = self.table.headings, 0
        named = max(n for n, heading in enumerate(headings, 1) if heading)
        for number, cells in self.table.rows():
            if not any(cell and not cell.isspace() for cell in cells):
                empty_rows += 1
                if empty_rows > limits.MAX_EMPTY_ROWS:
                    raise Refusal(f"There are over {limits.MAX_EMPTY_ROWS:,} empty rows.")
                continue
            if _is_furniture(cells):
                self.remarks["Rules and row counts, left out"] += 1
                continue
            if len(cells) != named:
                self._check_width(number, cells, named)
            for position, words in self.columns.left_out.items():
                value = cells[position].strip().casefold()
                is_a_status = "status" in headings[position].casefold()
                if value == "deleted" if is_a_status else value not in ("0", "false", *MISSING):
                    self.remarks[words] += 1
                    break
            else:
                yield Record(self, number, cells)

    def _check_width(self, number: int, cells: list[str], named: int) -> None:
        """A separator inside a value shifts the rest of its row, and a cut-off file ends short."""
        overflows = len(cells) > len(self.table.headings) or any(map(str.strip, cells[named:]))
        if overflows or len(cells) < named:
            raise Refusal(
                f"{self.table.unit} {number:,} has {len(cells):,} cells, but the header has "
                f"{named:,}. A value that holds a separator or a line break must be in quotation "
                "marks. If this is the last row, the file may be cut short."
            )

    def fault(self, number: int, field: str, complaint: str) -> BadRow:
        table = self.table
        heading = table.headings[self.positions[field][0]] if field in self.positions else field
        return BadRow(f"{self.prefix}{table.unit} {number:,}, column '{heading}': {complaint}.")


class Record:
    __slots__ = ("_cells", "number", "source")

    def __init__(self, source: Records, number: int, cells: list[str]) -> None:
        self.source, self.number, self._cells = source, number, cells

    def fault(self, field: str, complaint: str) -> BadRow:
        return self.source.fault(self.number, field, complaint)

    def has(self, field: str) -> bool:
        return field in self.source.positions

    def text(self, field: str) -> str:
        """Exactly as written."""
        cell = ""
        for position in self.source.positions.get(field, ()):
            cell = self._cells[position]
            if len(cell) > 4 or (cell and cell.strip().casefold() not in MISSING):
                break
        # PostgreSQL cannot store NUL. A space keeps the offsets and the word boundary.
        return cell.replace("\0", " ")

    def value(self, field: str) -> str:
        return self.text(field).strip()

    def words(self, field: str) -> str:
        """For a category, where a hard or doubled space must not make a new one."""
        return " ".join(self.text(field).split())

    def given(self, field: str) -> bool:
        return self.value(field).casefold() not in MISSING

    def cells(self, others: Iterable[str]) -> list[str]:
        """Of these other columns, as written."""
        return list(map(self._cells.__getitem__, map(self.source.others.__getitem__, others)))

    def others(self) -> dict[str, str]:
        cells = self._cells
        return {
            name: " ".join(cells[n].replace("\0", " ").split())
            for name, n in self.source.others.items()
        }

    def id(self, field: str) -> str:
        value = self.value(field)
        if value in _NO_ID:
            value = ""
        if value.isalnum() and len(value) <= limits.MAX_ID_LENGTH:
            return value
        if kept := _KEPT_AS_TEXT.fullmatch(value):
            value = kept[1]
        if not value:
            raise self.fault(field, "the id is blank")
        if len(value) > limits.MAX_ID_LENGTH or "\n" in value or "\r" in value:
            raise self.fault(
                field, f"an id is one line of at most {limits.MAX_ID_LENGTH} characters"
            )
        if _ROUNDED.fullmatch(value):
            raise self.fault(
                field,
                "this id was stored as a number, which rounded off its last digits. "
                "Export the file again with the ids as text",
            )
        return value

    def optional_date(self, field: str) -> date | None:
        value = self.value(field)
        if len(value) <= 4 and value.casefold() in MISSING:
            return None
        try:
            return self.source.dates[field].read(value)
        except BadDate as error:
            raise self.fault(field, str(error)) from error

    def date(self, field: str) -> date:
        if day := self.optional_date(field):
            return day
        raise self.fault(field, "the date is blank")

    def whole_number(self, field: str) -> int:
        try:
            return self.source.whole_numbers.read(self.value(field))
        except ValueError as error:
            raise self.fault(field, str(error)) from None

    def span(self, length: int) -> tuple[int, int]:
        """`start` and `end`, in a note of this length."""
        start, end = self.whole_number("start"), self.whole_number("end")
        if end <= start:
            raise self.fault("end", "the end must be above the start")
        if end > length:
            raise self.fault("end", f"the note has only {length:,} characters, counted from 0")
        return start, end
