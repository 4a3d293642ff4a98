"""Putting together notes that span several rows, in any order and in any of the files."""

import marshal
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import date
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from django.conf import settings

from studies.importing import limits
from studies.importing.markup import Unreadable, plain_text
from studies.importing.records import BadRow, Records

_EXCEL_ERRORS = ("#NAME?", "#VALUE!", "#REF!")


class Part(NamedTuple):
    """One row of a notes table. Usually it is the whole note."""

    source: Records
    row: int
    note_id: str
    patient_id: str
    date: date
    text: str
    columns: dict[str, str]
    unreadable: str
    version: int = 0
    line: int | None = None

    def fault(self, field: str, complaint: str) -> BadRow:
        return self.source.fault(self.row, field, complaint)


def _too_long(note: Part) -> BadRow:
    most = limits.MAX_CELL_CHARACTERS
    return note.fault("text", f"the note has over {most:,} characters, the limit")


def with_words(note: Part) -> Part:
    if note.text in _EXCEL_ERRORS:  # what it makes of a note that starts with - or =
        return note._replace(text="", unreadable="Excel replaced it with an error")
    if len(note.text) == limits.EXCEL_CELL and not note.unreadable:
        note = note._replace(unreadable="Excel cut it off")
    try:
        text = plain_text(note.text)
    except Unreadable as reason:
        return note._replace(text="", unreadable=str(reason))
    if len(text) > limits.MAX_CELL_CHARACTERS:
        raise _too_long(note)
    return note if text is note.text else note._replace(text=text)


class Assembler:
    """Keeps the rows in a scratch database, since they may not fit in memory."""

    def __init__(self, stack: ExitStack) -> None:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=settings.SCRATCH))
        self._database = stack.enter_context(closing(sqlite3.connect(f"{folder}/rows")))
        self._database.executescript(
            "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA page_size=32768;"
            "CREATE TABLE part (note, version, line, size, rest);"
            "CREATE INDEX in_order ON part (note, version, line, size)"
        )
        self._sources: list[Records] = []
        self.rows = self._done = 0

    def add(self, part: Part) -> None:
        if not self._sources or self._sources[-1] is not part.source:
            self._sources.append(part.source)
        text, where = part.text, (len(self._sources) - 1, part.row)
        rest = (*where, part.patient_id, part.date.toordinal(), text, part.columns, part.unreadable)
        self._database.execute(
            "INSERT INTO part VALUES (?, ?, ?, ?, ?)",
            (part.note_id, part.version, part.line, len(text), marshal.dumps(rest)),
        )
        self.rows += 1

    @property
    def fraction(self) -> float:
        return self._done / max(1, self.rows)

    def _cut_length(self) -> int | None:
        """The length at which the export cut its rows, inside a word or not, if it had one."""
        sizes = Counter[int]()
        for size, is_cut in self._database.execute(
            "SELECT size, lead(line) OVER (PARTITION BY note, version ORDER BY line) > line "
            "FROM part"
        ):
            sizes[size] += bool(is_cut)
        longest = max(+sizes, default=0)
        is_round = longest >= 50 and (longest % 50 == 0 or longest % 128 in (0, 127))
        usual = sizes[longest] > 0.6 * sizes.total() and (sizes[longest] > 3 or is_round)
        return longest if usual else None

    def notes(self) -> Iterator[Part]:
        cut_length = self._cut_length()
        rows = self._database.execute("SELECT note, version, line, rest FROM part ORDER BY 1, 2, 3")
        for _, group in groupby(rows, key=lambda row: row[0]):
            by_version = groupby(self._parts(group), key=lambda part: part.version)
            yield from _by_date([_joined(list(lines), cut_length) for _, lines in by_version])

    def _parts(self, rows: Iterator[Any]) -> list[Part]:
        parts: list[Part] = []
        size = 0
        for note_id, version, line, rest in rows:
            self._done += 1
            source, row, patient_id, day, *content = marshal.loads(rest)
            where = self._sources[source], row, note_id, patient_id, date.fromordinal(day)
            part = Part._make((*where, *content, version, line))
            if parts and part.patient_id != parts[0].patient_id:
                raise part.fault("patient_id", "this note has rows for two patients")
            if parts and (version, line) == (parts[-1].version, parts[-1].line):
                if part.text != parts[-1].text:
                    raise part.fault("line", "another row has this line, with other text")
                continue
            size += len(part.text)
            if size > limits.MAX_CELL_CHARACTERS:
                raise _too_long(part)
            parts.append(part)
        return parts


def _joined(lines: list[Part], cut_length: int | None) -> Part:
    """A cut at the fixed length is closed up. Any other stands for a space that was dropped."""
    first, sizes = lines[0], {len(part.text) for part in lines[:-1]}
    if len(sizes) == 1 and (len(lines) > 4 or (len(lines) > 2 and min(sizes) > 120)):
        cut_length = min(sizes)
    pieces = [first.text]
    for before, part in pairwise(lines):
        if part.date != first.date:
            raise part.fault("note_date", "another line of the note has another date")
        touching = before.text[-1:].strip() and part.text[:1].strip()
        breaks = not (before.text and part.text) or (touching and len(before.text) != cut_length)
        first.source.remarks["Line breaks put between the rows of a note"] += bool(breaks)
        pieces += ["\n" if breaks else "", part.text]
    unreadable = next((part.unreadable for part in lines if part.unreadable), "")
    last_line = len(lines) if first.line else len(lines) - 1  # they count from 1 or from 0
    if first.source.columns.layout == "Epic" and lines[-1].line != last_line:
        unreadable = "some of its lines are missing"
    return with_words(first._replace(text="".join(pieces), unreadable=unreadable))


def _by_date(versions: list[Part]) -> Iterator[Part]:
    """Versions of one day are one note. A later day's are a note of their own, with its date.

    An addendum may be a version by itself, so a version stays unless a later one holds its text.
    """
    for n, (_, group) in enumerate(groupby(versions, key=lambda version: version.date)):
        same_day, texts = list(group), list[str]()
        for version in same_day:
            texts = [*(earlier for earlier in texts if earlier not in version.text), version.text]
        first = same_day[0]
        yield first._replace(
            note_id=f"{first.note_id}/{first.version}" if n else first.note_id,
            text="\n\n".join(texts),
            unreadable=next((each.unreadable for each in same_day if each.unreadable), ""),
        )
