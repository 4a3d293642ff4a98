"""A table with study codes and study days, and no ids, calendar dates or free text."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from typing import Any

from django.db.models import Min, Q
from django.utils.crypto import salted_hmac

from abstraction.models import Protocol
from analysis.exports.columns import (
    FOLLOW_UP,
    MATCHED_SET,
    NOTE_ID,
    OUTCOME,
    PATIENT_CODE,
    PATIENT_ID,
    Column,
    Sheet,
    unused_name,
)
from analysis.exports.sorting import sorted_on_disk
from studies.models import Study

Row = Sequence[Any]
_NOTE_CODE = Column("note_code", "text", "A code made for the note", coded=True)


def deidentified(study: Study, sheet: Sheet) -> Sheet:
    """A column of text stays only if it is marked as coded."""
    first_note = Min("notes__date", filter=Q(notes__source__published=True))
    found = study.patients.values_list("external_id", "code", "index_date").annotate(
        first=first_note
    )
    patients = {row[0]: (row[1], row[2] or row[3]) for row in found}
    names = [column.name for column in sheet.columns]
    who = names.index(PATIENT_ID.name) if PATIENT_ID.name in names else None

    @lru_cache(maxsize=1000)
    def note_code(note_id: str) -> str:
        keyed = salted_hmac(f"note code {study.pk}", note_id, algorithm="sha256")
        return note_id and f"N-{keyed.hexdigest()[:14]}"

    def study_day(day: date | None, patient_id: str) -> int | None:
        origin = patients[patient_id][1]
        return (day - origin).days if day and origin else None

    # A name that needs no change is never the one that gives way.
    named = [column for column in sheet.columns if column.kind == "date" or _stays(column)]

    def name_in_days(name: str) -> str:
        new = "_".join("day" if word == "date" else word for word in name.split("_"))
        if new != name:
            new = unused_name(new, named, "_from_date")
            named.append(Column(new, "integer", ""))
        return new

    def treated(n: int, column: Column) -> tuple[Column, Callable[[Row], Any]] | None:
        if n == who:
            return PATIENT_CODE, lambda row: patients[row[n]][0]
        if column.name == NOTE_ID.name:
            return _NOTE_CODE, lambda row: note_code(row[n] or "")
        if column == FOLLOW_UP and who is not None:
            meaning = f"{column.meaning}; empty if that is the last day of notes"
            key, tells = names.index(OUTCOME.name), _tells_index_date(study)

            def follow_up(row: Row) -> int | None:
                return None if tells(row[key], patients[row[who]][1], row[n]) else row[n]

            return column._replace(meaning=meaning), follow_up
        if column.kind == "date" and who is not None:
            meaning = f"{column.meaning}, in days from the index date or else the first note"
            days = Column(name_in_days(column.name), "integer", meaning)
            return days, lambda row: study_day(row[n], row[who])
        return (column, lambda row: row[n]) if _stays(column) else None

    kept = [each for n, column in enumerate(sheet.columns) if (each := treated(n, column))]
    columns = [column for column, _ in kept]
    rows = _by_code(columns, ([value(row) for _, value in kept] for row in sheet.rows))
    return Sheet(columns, _renumbered(columns, rows) if MATCHED_SET in columns else rows)


def _tells_index_date(study: Study) -> Callable[[str, date, int | None], bool]:
    """Follow-up that runs to the last day of notes, which a paper states, dates its own start."""
    through = Study.objects.get(pk=study.pk).complete_through
    protocols = {outcome.key: Protocol.of(outcome) for outcome in study.outcomes.all()}

    def tells(key: str, index_date: date, days: int | None) -> bool:
        if days is None or through is None or (through - index_date).days > days:
            return False
        # A whole window is as long as any other, whichever day it ends on.
        window = protocol.window(index_date, None) if (protocol := protocols[key]) else None
        return window is None or window[1] > through

    return tells


def _stays(column: Column) -> bool:
    return column.kind in ("integer", "number") or (column.coded and column != PATIENT_CODE)


def _by_code(columns: list[Column], rows: Iterable[list[Any]]) -> Iterable[list[Any]]:
    """In the order of their ids or their import, the rows could be matched to a roster."""
    code = next((each for each in (PATIENT_CODE, _NOTE_CODE) if each in columns), None)
    return sorted_on_disk(rows, columns.index(code)) if code else rows


def _renumbered(columns: list[Column], rows: Iterable[list[Any]]) -> Iterator[list[Any]]:
    """Each outcome's sets, in the order in which they come. Their own numbers follow the roster."""
    outcome, at = columns.index(OUTCOME), columns.index(MATCHED_SET)
    numbers: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for row in rows:
        known = numbers[row[outcome]]
        row[at] = known.setdefault(row[at], len(known) + 1)
        yield row
