"""Everything that one import reads: its tables, mapped to fields, as one run of records."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from textwrap import shorten
from typing import Self, TypeVar

from studies.importing.dates import ORDERS, AmbiguousDates, DateColumn
from studies.importing.fields import FIELDS, squeezed
from studies.importing.files import list_files
from studies.importing.mapping import check_fields, map_columns, signature
from studies.importing.opening import Opener
from studies.importing.records import BadRow, Record, Records
from studies.importing.relevance import is_something_else, why_empty
from studies.importing.tables import Table
from studies.refusal import Refusal, about

_T = TypeVar("_T")

GLANCE_ROWS = 2000
_MOST_FAULTS, _ROWS_PAST_A_FAULT = 10, 5000


class Extract:
    """Use it in a `with` block. `remembered` holds earlier choices, by a table's signature."""

    def __init__(
        self,
        path: Path,
        content: str,
        chosen: Mapping[str, str] | None = None,
        date_order: str | None = None,
        remembered: Mapping[str, Mapping[str, str]] | None = None,
        *,
        glance: bool = False,
    ) -> None:
        self.content, self._path, self._glance = content, path, glance
        self._chosen, self._remembered = chosen or {}, remembered or {}
        self._date_order = date_order
        self._stack = ExitStack()
        self.parts: list[Records] = []
        self.choices: dict[str, dict[str, str]] = {}

    def __enter__(self) -> Self:
        check_fields(self.content, self._chosen)
        with ExitStack() as stack:
            self._opener = Opener(self.content, self._known_names(), self._glance, stack)
            files = list_files(self._path, stack)
            self._choose(self._opener.tables(files))
            self._stack = stack.pop_all()
        dates = {
            field.name: DateColumn(partial(self._values_of, field.name), self._date_order)
            for field in FIELDS[self.content]
        }
        for part in self.parts:
            part.dates = dates
        for file in files:
            file.fraction = 0
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def _known_names(self) -> Callable[[str], bool]:
        usual = [name for field in FIELDS[self.content] for name in (field.name, *field.aliases)]
        picked = [c for each in (self._chosen, *self._remembered.values()) for c in each.values()]
        known = set(map(squeezed, usual + picked)) - {""}
        return lambda cell: squeezed(cell) in known

    def _values_of(self, field: str) -> Iterator[str]:
        values = (value for part in self.parts for value in part.values_of(field))
        return islice(values, GLANCE_ROWS if self._glance else None)

    def _choose(self, tables: list[Table]) -> None:
        """Leaves a table out only where it plainly holds something else."""
        filled = [table for table in tables if self._has_rows(table, len(tables) > 1)]
        if not filled:
            raise Refusal(why_empty(tables, self.content))
        for table in filled:
            choices = {**self._remembered.get(signature(table), {}), **self._chosen}
            self.choices[signature(table)] = choices
            prefix = f"{table.label}: " if len(tables) > 1 else ""
            columns = map_columns(table, self.content, choices)
            self.parts.append(Records(table, columns, self.content, prefix))
        widths = {len(part.table.headings) for part in self.parts if not part.columns.problems}
        kept = [part for part in self.parts if not is_something_else(part, self.content, widths)]
        for part in kept:
            if part.table.hidden and not part.columns.problems:
                raise Refusal(
                    f"{part.table.label} is hidden, but holds {self.content}. Unhide or delete it."
                )
        kept = [part for part in kept if not part.table.hidden]
        if kept:
            self._opener.unread += [part.table.label for part in self.parts if part not in kept]
            self.parts = kept

    def _has_rows(self, table: Table, several: bool) -> bool:
        if table.unit == "Note":  # known only once the text has been read
            return True
        with about(f"{table.label}: " if several else ""):
            found = any(any(map(str.strip, cells)) for _, cells in table.rows())
        return bool(table.headings) and (found or bool(table.remarks))

    @property
    def fraction(self) -> float:
        files = self._opener.table_files
        return sum(f.size * f.fraction for f in files) / max(1, sum(f.size for f in files))

    def check_mapping(self) -> None:
        for part in self.parts:
            for field, problem in part.columns.problems.items():
                advice = f"Choose its column (--map {field}=COLUMN; in the API, map)."
                if len(self.parts) > 1:
                    advice += " If this table holds something else, take it out."
                if part.table.name.lower().endswith(".txt") and len(self.parts) > 1:
                    advice += " Notes in text files need an index table that names them."
                if field == "patient_id" and part.columns.layout == "Epic":
                    advice += " Epic's text needs HNO_INFO beside it, and PAT_ENC for the patients."
                raise Refusal(f"{part.prefix}{problem} {advice}")

    def records(self) -> Iterator[Record]:
        self.check_mapping()
        for part in self.parts:
            part.table.remarks.clear()
            with about(part.prefix):
                yield from part
        if self._opener.documents:
            self._opener.documents.refuse_unlisted()

    def read(self, parse: Callable[[Record], _T]) -> Iterator[_T]:
        """Each record, parsed. At a bad row it looks a little further, to name several at once."""
        records = self.records()
        for record in records:
            try:
                parsed = parse(record)
            except BadRow as first:
                if isinstance(first.__cause__, AmbiguousDates):
                    raise
                raise Refusal("\n".join([str(first), *_more_faults(records, parse)])) from None
            yield parsed

    def remarks(self) -> list[str]:
        """How the files were read, for the import's summary."""
        layouts = {part.columns.layout for part in self.parts} - {""}
        lines = [f"Read as {layout}." for layout in sorted(layouts)]
        renamed = {
            f"{field} from '{part.table.headings[positions[0]]}'": None
            for part in self.parts
            for field, positions in part.positions.items()
            if squeezed(part.table.headings[positions[0]]) != squeezed(field)
        }
        if renamed:
            lines.append(f"Columns: {', '.join(renamed)}.")
        others = sorted({name for part in self.parts for name in part.others})
        if others and self.content == "notes":
            lines.append(f"Kept as details, and not screened: {shorten(', '.join(others), 200)}.")
        lines += [
            f"{name} is read {ORDERS[order]}."
            for name, column in self.parts[0].dates.items()
            if (order := column.order)
        ]
        counts = sum((part.table.remarks + part.remarks for part in self.parts), Counter[str]())
        lines += [f"{words}: {number:,}." for words, number in counts.items()]
        if unread := self._opener.unread:
            more = f" and {len(unread) - 5:,} more" if len(unread) > 5 else ""
            lines.append(
                f"Not read, as they hold no {self.content}: {', '.join(unread[:5])}{more}."
            )
        return lines


def _more_faults(records: Iterator[Record], parse: Callable[[Record], object]) -> Iterator[str]:
    found = 1
    try:
        for record in islice(records, _ROWS_PAST_A_FAULT):
            try:
                parse(record)
            except BadRow as fault:
                found += 1
                if found > _MOST_FAULTS:
                    yield "More rows have faults."
                    return
                yield str(fault)
    except Refusal as refusal:
        yield str(refusal)
