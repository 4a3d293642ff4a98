"""The outcome table for REDCap: a record for each patient, and a form for each outcome."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from analysis.exports.columns import OUTCOME, Column, Sheet
from studies.models import Outcome

_HEADINGS = (
    *("Variable / Field Name", "Form Name", "Section Header", "Field Type", "Field Label"),
    *("Choices, Calculations, OR Slider Labels", "Field Note"),
    *("Text Validation Type OR Show Slider Number", "Text Validation Min", "Text Validation Max"),
    *("Identifier?", "Branching Logic (Show field only if...)", "Required Field?"),
    *("Custom Alignment", "Question Number (surveys only)", "Matrix Group Name"),
    *("Matrix Ranking?", "Field Annotation"),
)
_VALIDATION = {"date": "date_ymd", "integer": "integer", "number": "number"}


def _variable(name: str, taken: set[str]) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:90]
    name = name if name[:1].isalpha() else f"v_{name}".rstrip("_")
    while name in taken:
        name += "_2"
    taken.add(name)
    return name


def for_redcap(sheet: Sheet, outcomes: Sequence[Outcome]) -> tuple[Sheet, Sheet]:
    """The records, and the data dictionary of a project that takes them."""
    key_at = list(sheet.columns).index(OUTCOME)
    once = [n for n, column in enumerate(sheet.columns) if column.of_patient]
    each = [n for n in range(len(sheet.columns)) if n not in once and n != key_at]
    taken: set[str] = set()
    forms: set[str] = {"patient"}
    fields = []
    for n in once:
        column = sheet.columns[n]
        name = _variable(column.name if n else "record_id", taken)
        fields.append(("patient", column._replace(name=name)))
    for outcome in outcomes:
        form = _variable(outcome.key, forms)
        for column in (sheet.columns[n] for n in each):
            fields.append((form, column._replace(name=_variable(f"{form}_{column.name}", taken))))

    def records() -> Iterator[list[Any]]:
        found: dict[str, dict[str, Sequence[Any]]] = {}
        for row in sheet.rows:
            found.setdefault(row[0], {})[row[key_at]] = row
        for rows in found.values():
            shared = next(iter(rows.values()))
            results = (rows[o.key][n] if o.key in rows else None for o in outcomes for n in each)
            yield [*(shared[n] for n in once), *results]

    return (
        Sheet([column for _, column in fields], records()),
        Sheet(
            [Column(heading, "text", "") for heading in _HEADINGS],
            [_entry(*field) for field in fields],
        ),
    )


def _entry(form: str, column: Column) -> list[str]:
    choices = " | ".join(f"{choice}, {choice.replace('_', ' ')}" for choice in column.choices)
    identifies = column.kind == "date" or (column.kind == "text" and not column.coded)
    entry = [column.name, form, "", "dropdown" if choices else "text", column.meaning, choices, ""]
    entry += [_VALIDATION.get(column.kind, ""), "", "", "y" if identifies else ""]
    return entry + [""] * (len(_HEADINGS) - len(entry))
