"""The first rows of an upload as they will be read, with nothing that shows an arm."""

from dataclasses import dataclass, field
from itertools import islice

from abstraction.blinding import masked
from studies.importing.dates import AmbiguousDates
from studies.importing.extract import Extract
from studies.importing.fields import FIELDS, Field, is_arm
from studies.importing.markup import Unreadable, plain_text
from studies.importing.records import BadRow, Record
from studies.models import Study
from studies.refusal import Refusal

SHOWN, CHECKED = 5, 50
HIDDEN = "(hidden)"
_LONGEST_CELL = 160


@dataclass
class FirstRows:
    fields: list[Field] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    needs_date_order: bool = False


def first_rows(study: Study, extract: Extract) -> FirstRows:
    mapped = extract.parts[0].positions
    found = FirstRows([each for each in FIELDS[extract.content] if each.name in mapped])
    records: list[Record] = []
    try:
        records.extend(islice(extract.records(), CHECKED))
    except Refusal as refusal:
        found.faults.append(str(refusal))
    if extract.content == "roster" and len({r.value("patient_id") for r in records}) < len(records):
        # It may be the arms that were taken for ids.
        found.faults.append("The column chosen for the patient id holds a value twice.")
        return found
    rows = [[_cell(study, record, each, found) for each in found.fields] for record in records]
    found.rows, found.faults = rows[:SHOWN], found.faults[:SHOWN]
    return found


def _cell(study: Study, record: Record, each: Field, found: FirstRows) -> str:
    source = record.source
    headings = [source.table.headings[n] for n in source.positions.get(each.name, [])]
    if each.name == "arm" or any(is_arm(heading, study.arm_columns) for heading in headings):
        return HIDDEN
    try:
        if each.name.endswith("_date"):
            day = record.date(each.name) if each.required else record.optional_date(each.name)
            return f"{day.day} {day:%b %Y}" if day else ""
        if each.name.endswith("_id") and (each.required or record.value(each.name)):
            value = record.id(each.name)
        else:
            value = plain_text(record.value(each.name))
    except BadRow as fault:
        if isinstance(fault.__cause__, AmbiguousDates):
            found.needs_date_order = True
        else:
            found.faults.append(str(fault))
        return "?"
    except Unreadable as reason:
        return f"({reason})"
    if value in study.arms:
        return HIDDEN
    words = " ".join(masked(study, value[: 20 * _LONGEST_CELL])[0].split())
    return words if len(words) <= _LONGEST_CELL else f"{words[:_LONGEST_CELL]}…"
