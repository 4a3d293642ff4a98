"""The outcome table for REDCap: a record for each patient, and a form for each outcome."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from analysis.exports.columns import OUTCOME, Column, Sheet

_HEADINGS = (
    *("Variable / Field Name", "Form Name", "Section Header", "Field Type", "Field Label"),
    *("Choices, Calculations, OR Slider Labels", "Field Note"),
    *("Text Validation Type OR Show Slider Number", "Text Validation Min", "Text Validation Max"),
    *("Identifier?", "Branching Logic (Show field only if...)", "Required Field?"),
    *("Custom Alignment", "Question Number (surveys only)", "Matrix Group Name"),
    *("Matrix Ranking?", "Field Annotation"),
)
_PATIENT_FORM = "patient"
_VALIDATION = {"date": "date_ymd", "integer": "integer", "number": "number"}


def _variable(name: str, taken: set[str]) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:90]
    name = name if name[:1].isalpha() else f"v_{name}".rstrip("_")
    while name in taken:
        name += "_2"
    taken.add(name)
    return name


def for_redcap(sheets: Mapping[str, Sheet]) -> tuple[Sheet, Sheet]:
    """From each outcome's table by its key: the records, and the dictionary of their project."""
    form_names = {_PATIENT_FORM}
    forms = {_variable(key, form_names): sheet for key, sheet in sheets.items()}
    # REDCap keeps each form's status under such a name.
    taken = {f"{form}_complete" for form in form_names}
    shared = [column for column in next(iter(forms.values())).columns if column.of_patient]
    fields = [
        (_PATIENT_FORM, column._replace(name=_variable(column.name if n else "record_id", taken)))
        for n, column in enumerate(shared)
    ]
    own: dict[str, list[int]] = {form: [] for form in forms}
    for form, sheet in forms.items():
        for n, column in enumerate(sheet.columns):
            if not column.of_patient and column != OUTCOME:
                own[form].append(n)
                name = _variable(f"{form}_{column.name}", taken)
                fields.append((form, column._replace(name=name)))

    def records() -> Iterator[list[Any]]:
        patients: dict[str, list[Any]] = {}
        found: dict[tuple[str, str], list[Any]] = {}
        for form, sheet in forms.items():
            once = [n for n, column in enumerate(sheet.columns) if column.of_patient]
            for row in sheet.rows:
                patients.setdefault(row[0], [row[n] for n in once])
                found[row[0], form] = [row[n] for n in own[form]]
        for patient, record in patients.items():
            for form, positions in own.items():
                record += found.get((patient, form), [None] * len(positions))
            yield record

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
