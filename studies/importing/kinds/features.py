"""Importing a table of counts, with a row for each patient and a column for each feature."""

import re
from array import array
from collections import Counter
from contextlib import suppress

from django.db import transaction

from studies.batches import batched, insert_rows
from studies.importing.cohort import ROSTER_REMARKS, Arrivers, with_data
from studies.importing.extract import Extract
from studies.importing.fields import FIELDS, is_arm, squeezed
from studies.importing.numbers import Marks, decimal
from studies.importing.publishing import publish, remarks_on
from studies.importing.records import MISSING, Record
from studies.jobs import Progress, Work
from studies.models import FeatureRow, Import
from studies.refusal import Refusal
from studies.wording import count

LARGEST = 1e12
# A model that learned from the answer would look perfect.
_ANSWERS = {squeezed(n) for f in FIELDS["labels"][:3] for n in (f.name, *f.aliases)}
_LIKE_AN_ANSWER = re.compile(r"(is_?)?(case|event|outcome|target|truth|y)|(.*_)?(label|gold)(_.*)?")
# R and pandas write the rows' numbers under such headings.
_ROW_NUMBER = re.compile(r"unnamed_\d+|x|index")
_REMARKS = {"blank": "Blank counts, taken as 0", **ROSTER_REMARKS}


def import_features(source: Import, extract: Extract) -> Work:
    """A later table's column takes the place of an earlier one's, for its own patients."""
    study, blanks, patients = source.study, Counter[str](), Arrivers(source.study)
    extract.check_mapping()
    offered = list(extract.parts[0].others)
    if any(set(part.others) != set(offered) for part in extract.parts):
        raise Refusal("These tables have different columns. Import them one at a time.")
    answers = _ANSWERS | set(map(squeezed, study.outcomes.values_list("key", flat=True)))
    left_out = [
        name
        for name in offered
        if squeezed(name) in answers
        or _LIKE_AN_ANSWER.fullmatch(name)
        or is_arm(name, study.arm_columns)
        or _ROW_NUMBER.fullmatch(name)
    ]
    names = source.columns = [name for name in offered if name not in left_out]
    if not names:
        raise Refusal("Beside the patient's id, give at least one column of counts.")
    rows: dict[str, int] = {}
    marks = Marks()

    def parse(record: Record) -> tuple[str, bytes]:
        patient_id, cells = record.id("patient_id"), record.cells(names)
        if patient_id in rows:
            raise record.fault("patient_id", f"this patient is also in row {rows[patient_id]:,}")
        if squeezed(patient_id) in ("total", "totals", "grandtotal"):
            raise record.fault("patient_id", "this looks like a row of totals. Remove it")
        rows[patient_id] = record.number
        marks.see(cells, f"row {record.number:,}")
        with suppress(ValueError):  # most rows, and quickly
            values = array("f", map(float, cells))
            if min(values) >= 0 and sum(values) <= LARGEST and "_" not in "".join(cells):
                return patient_id, values.tobytes()
        read = [_count(record, name, cell) for name, cell in zip(names, cells, strict=True)]
        blanks.update(blank=read.count(None))
        return patient_id, array("f", [0 if each is None else each for each in read]).tobytes()

    for batch in batched(extract.read(parse), lambda row: len(row[1]), max_rows=2000):
        with transaction.atomic():
            keys = patients.keys_of(row[0] for row in batch)
            values = [(source.pk, keys[patient_id], packed) for patient_id, packed in batch]
            insert_rows(FeatureRow, ["source", "patient", "packed"], values)
        yield Progress("Reading features", extract.fraction)
    if marks.complaint:
        raise Refusal(marks.complaint)
    found = patients.against_roster() | blanks
    lines = [f"{count(len(names), 'feature')} for {count(len(rows), 'patient')}."]
    if left_out:
        lines.append(f"Not taken as features: {', '.join(left_out)}.")
    with transaction.atomic():
        summary = publish(source, extract, found, lines + remarks_on(found, _REMARKS))
        if not study.has_roster:
            with_data(study).update(enrolled=True)
        return summary


def _count(record: Record, name: str, cell: str) -> float | None:
    if cell.strip().casefold() in MISSING:
        return None
    if 0 <= (value := decimal(cell)) <= LARGEST:
        return value
    raise record.fault(name, "a count is a number, 0 or more, with no mark between thousands")
