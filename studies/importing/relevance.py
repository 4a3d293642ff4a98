"""Telling the tables that an import is about from others that lie beside them."""

import re

from studies.importing.mapping import map_columns
from studies.importing.readers.fhir import CONTENTS
from studies.importing.records import Records
from studies.importing.tables import Table

_NAMED_FOR = {
    "roster": r"roster|cohort|patients|participants|person\b",
    "notes": r"note",
    "codes": r"codes|diagnos|condition|procedure",
    "features": r"feature",
    "labels": r"label",
    "scores": r"score",
}


def is_something_else(part: Records, wanted: str, widths: set[int]) -> bool:
    """`widths` are those of the tables that fit."""
    table = part.table
    others = [content for content in _NAMED_FOR if content != wanted]
    if wanted == "roster" and not table.layout:
        # Any table with a patient id would pass for a roster.
        fits = [c for c in others if c != "features" and not map_columns(table, c, {}).problems]
        if fits and (fits != ["labels"] or len(part.positions) == 1):
            return True
    if not part.columns.problems or "text" in part.positions:
        return False
    name = table.name.casefold().rpartition("/")[2].rpartition(", sheet ")[2]
    if not re.search(_NAMED_FOR[wanted], name) and any(
        re.search(_NAMED_FOR[content], name) for content in others
    ):
        return True
    # A part that lost its header has no known column either, but is as wide as the others.
    is_text_file = name.endswith(".txt") and wanted == "notes"
    return not (part.positions or is_text_file or not widths or len(table.headings) in widths)


def why_empty(tables: list[Table], wanted: str) -> str:
    if any(table.layout == "FHIR" for table in tables):
        types = " or ".join(CONTENTS[wanted].readers) if wanted in CONTENTS else ""
        return f"This FHIR export has no {types or wanted} resources to read."
    if any(table.headings for table in tables):
        return "There is a header but no rows."
    return "The file is empty." if tables else "There is no table here."
