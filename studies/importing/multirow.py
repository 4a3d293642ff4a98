"""Putting together notes that span several rows, in any order and in any of the files."""

import marshal
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import date
from itertools import groupby
from typing import Any, NamedTuple

from django.conf import settings

from studies.importing import limits
from studies.importing.records import Records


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


class Assembler:
    """Keeps the rows in a scratch database, since they may not fit in memory."""

    def __init__(self, stack: ExitStack) -> None:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=settings.HOME / "tmp"))
        self._database = stack.enter_context(closing(sqlite3.connect(f"{folder}/rows")))
        self._database.executescript(
            "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA page_size=32768;"
            "CREATE TABLE part (note, version, line, size, starts_blank, ends_blank, rest);"
            "CREATE INDEX in_order ON part (note, version, line, size, starts_blank, ends_blank)"
        )
        self._sources: list[Records] = []
        self.rows = self._done = 0

    def add(self, part: Part) -> None:
        if not self._sources or self._sources[-1] is not part.source:
            self._sources.append(part.source)
        text, where = part.text, (len(self._sources) - 1, part.row)
        rest = (*where, part.patient_id, part.date.toordinal(), text, part.columns, part.unreadable)
        edges = len(text), text[:1].isspace(), text[-1:].isspace()
        self._database.execute(
            "INSERT INTO part VALUES (?, ?, ?, ?, ?, ?, ?)",
            (part.note_id, part.version, part.line, *edges, marshal.dumps(rest)),
        )
        self.rows += 1

    @property
    def fraction(self) -> float:
        return self._done / max(1, self.rows)

    def _cuts_fall_inside_words(self) -> bool:
        """Whether the rows were cut at a fixed length or kept their spaces, so join as they are.

        Otherwise each cut stands for a space or a line end that the export dropped.
        """
        cuts, spaced, shortest, longest = self._database.execute(
            "SELECT count(*), total(ends_blank OR next_blank), min(size), max(size) FROM ("
            " SELECT size, ends_blank, lead(starts_blank) OVER whole AS next_blank,"
            "  lead(line) OVER whole > line AS is_cut FROM part"
            " WINDOW whole AS (PARTITION BY note, version ORDER BY line)) WHERE is_cut"
        ).fetchone()
        fixed = cuts and shortest == longest and (cuts > 3 or longest >= 200)
        return bool(fixed or (cuts and spaced >= cuts / 10))

    def notes(self) -> Iterator[Part]:
        gap = "" if self._cuts_fall_inside_words() else "\n"
        rows = self._database.execute("SELECT note, version, line, rest FROM part ORDER BY 1, 2, 3")
        for _, group in groupby(rows, key=lambda row: row[0]):
            yield _joined(self._parts(group), gap)

    def _parts(self, rows: Iterator[Any]) -> list[Part]:
        parts: list[Part] = []
        size = 0
        for note_id, version, line, rest in rows:
            self._done += 1
            source, row, patient_id, day, *content = marshal.loads(rest)
            where = self._sources[source], row, note_id, patient_id, date.fromordinal(day)
            part = Part._make((*where, *content, version, line))
            if parts and part.patient_id != parts[0].patient_id:
                raise part.source.fault(row, "patient_id", "this note has rows for two patients")
            if parts and (version, line) == (parts[-1].version, parts[-1].line):
                if part.text != parts[-1].text:
                    raise part.source.fault(
                        row, "line", "another row has this line, with other text"
                    )
                continue
            size += len(part.text)
            if size > limits.MAX_CELL_CHARACTERS:
                complaint = (
                    f"the note has over {limits.MAX_CELL_CHARACTERS:,} characters, the limit"
                )
                raise part.source.fault(row, "text", complaint)
            parts.append(part)
        return parts


def _joined(parts: list[Part], gap: str) -> Part:
    """An addendum may be a version of its own, so a version stays unless a later one holds it."""
    first, texts = parts[0], list[str]()
    unreadable = next((part.unreadable for part in parts if part.unreadable), "")
    for _, group in groupby(parts, key=lambda part: part.version):
        lines = list(group)
        last = len(lines) if lines[0].line else len(lines) - 1
        if first.source.columns.layout == "Epic" and lines[-1].line != last:
            unreadable = "some of its lines are missing"
        pieces = [lines[0].text]
        for part in lines[1:]:
            touching = pieces[-1][-1:].strip() and part.text[:1].strip()
            pieces += [gap if touching or not (pieces[-1] and part.text) else "", part.text]
        text = "".join(pieces)
        texts = [*(earlier for earlier in texts if earlier not in text), text]
    return first._replace(text="\n\n".join(texts), unreadable=unreadable)
