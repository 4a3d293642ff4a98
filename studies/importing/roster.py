"""Importing a roster: it adds patients and updates known ones, and removes nobody."""

from collections import Counter
from typing import Any

from django.db import transaction
from django.db.models import F

from studies.importing.cohort import (
    note_latest_date,
    refuse_lookalike_ids,
    unused_codes,
    with_notes,
)
from studies.importing.publishing import publish
from studies.importing.records import Record, Records
from studies.jobs import Progress, Work
from studies.models import Import, Patient, Study
from studies.refusal import Refusal
from studies.wording import count

_STORED = ["enrolled", "index_date", "end_date", "arm", "columns", "revision"]


def import_roster(source: Import, records: Records) -> Work:
    study = source.study
    patients = {patient.external_id: patient for patient in study.patients.all()}
    needs_index = study.outcomes.filter(window_start__isnull=False).exists()
    if needs_index and "index_date" not in records.positions and not study.has_roster:
        raise Refusal(
            "The file has no column for index_date, which an outcome's window counts from. "
            "Rename the column in the file, or name it with --map index_date=COLUMN."
        )
    codes = unused_codes(study)
    rows: dict[str, int] = {}
    changed: list[Patient] = []
    counts = Counter(new=0, updated=0, dates_changed=0)
    for record in records:
        patient_id = record.id("patient_id")
        if patient_id in rows:
            raise record.fault("patient_id", f"this patient is also in row {rows[patient_id]:,}")
        rows[patient_id] = record.number
        patient = patients.get(patient_id) or Patient(
            study=study, external_id=patient_id, code=next(codes)
        )
        was_listed, before = study.has_roster and patient.enrolled, _snapshot(patient)
        _fill(patient, record, records, needs_index)
        after = _snapshot(patient)
        if not was_listed or after != before:
            changed.append(patient)
            counts["updated" if was_listed else "new"] += 1
            if after[:3] != before[:3]:
                patient.revision += 1
                counts["dates_changed"] += was_listed
        if not len(rows) % 1000:
            yield Progress("Reading the roster", records.fraction)

    cohort = rows.keys() | {i for i, p in patients.items() if study.has_roster and p.enrolled}
    noted = set(with_notes(study).values_list("external_id", flat=True))
    refuse_lookalike_ids(cohort, noted)
    refuse_lookalike_ids(cohort - rows.keys(), rows.keys() - patients.keys())
    counts["kept"] = len(cohort) - len(rows)
    counts["not_on_roster"] = len(noted - cohort)
    with transaction.atomic():
        _store(study, changed)
        publish(source, counts)
    return _summary(counts)


def _snapshot(patient: Patient) -> tuple[Any, ...]:
    return patient.enrolled, patient.index_date, patient.end_date, patient.arm, patient.columns


def _fill(patient: Patient, record: Record, records: Records, needs_index: bool) -> None:
    """A column that the file lacks keeps its value."""
    patient.enrolled = True
    for field in ("index_date", "end_date"):
        if field in records.positions:
            setattr(patient, field, record.optional_date(field))
    if "arm" in records.positions:
        patient.arm = record.value("arm")
    patient.columns = patient.columns | record.others()
    if needs_index and patient.index_date is None:
        field = "index_date" if "index_date" in records.positions else "patient_id"
        raise record.fault(field, "the index date is blank, and an outcome's window counts from it")
    if patient.index_date and patient.end_date and patient.end_date < patient.index_date:
        field = "end_date" if "end_date" in records.positions else "index_date"
        raise record.fault(field, "follow-up ends before the index date")


def _store(study: Study, changed: list[Patient]) -> None:
    if not study.has_roster:  # until now, the notes said who the patients were
        study.patients.update(enrolled=False, revision=F("revision") + 1)
        for patient in changed:
            patient.revision += 1
    for patient in changed:
        patient.pk = None  # known patients are matched by their id, below
    Patient.objects.bulk_create(
        changed,
        batch_size=2000,
        update_conflicts=True,
        unique_fields=["study", "external_id"],
        update_fields=_STORED,
    )
    study.has_roster = True
    study.arms = sorted(study.patients.exclude(arm="").values_list("arm", flat=True).distinct())
    if study.arms and not study.blind:
        raise Refusal(
            "This roster has arms, so the study must be blind. Change its settings first."
        )
    study.save(update_fields=["has_roster", "arms"])
    note_latest_date(study)


def _summary(counts: Counter[str]) -> str:
    lines = [f"Added {count(counts['new'], 'patient')} and updated {counts['updated']:,}."]
    if counts["dates_changed"]:
        lines.append(
            f"The dates of {count(counts['dates_changed'], 'patient')} changed. In a review that "
            "is already open they are incomplete until you open a new version of it."
        )
    if counts["kept"]:
        lines.append(f"Kept {count(counts['kept'], 'patient')} from earlier rosters.")
    if counts["not_on_roster"]:
        lines.append(
            f"The notes of {count(counts['not_on_roster'], 'patient')} not on the roster "
            "are set aside."
        )
    return "\n".join(lines)
