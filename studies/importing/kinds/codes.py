"""Importing dated diagnosis and procedure codes."""

from django.db import transaction

from studies.batches import batched, insert_rows
from studies.importing.cohort import ROSTER_REMARKS, Arrivers
from studies.importing.extract import Extract
from studies.importing.publishing import publish, remarks_on
from studies.importing.records import Record
from studies.jobs import Progress, Work
from studies.models import Code, Import
from studies.wording import count

_MAX_LENGTH = 200


def _read_code(record: Record) -> tuple[str, str, str, str]:
    system = record.value("system")
    if not record.given("system") or len(system) > _MAX_LENGTH:
        raise record.fault("system", "name the code system, such as ICD-10-CM")
    if not record.given("code"):
        raise record.fault("code", "the code is blank")
    return record.id("patient_id"), record.date("code_date").isoformat(), system, record.id("code")


def import_codes(source: Import, extract: Extract) -> Work:
    """A patient's code counts once for each day."""
    patients, rows = Arrivers(source.study), 0
    for batch in batched(extract.read(_read_code), max_rows=2000):
        with transaction.atomic():
            keys = patients.keys_of(row[0] for row in batch)
            values = [(source.pk, keys[patient_id], *rest) for patient_id, *rest in batch]
            fields = ["source", "patient", "date", "system", "code"]
            insert_rows(Code, fields, values, skip_known=True)
        rows += len(batch)
        yield Progress("Reading codes", extract.fraction)
    new = source.codes.count()
    counts = patients.against_roster() | {"new": new, "repeated": rows - new}
    covered = count(counts["patients"], "patient")
    lines = [f"{count(new, 'new code')}, in a file that covers {covered}."]
    with transaction.atomic():
        return publish(source, extract, counts, lines + remarks_on(counts, ROSTER_REMARKS))
