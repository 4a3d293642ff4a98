"""Importing a roster: it adds patients and updates known ones, and removes nobody."""

from collections import Counter
from typing import Any

from django.db import transaction
from django.db.models import F

from studies.batches import update_rows
from studies.importing.cohort import recount_notes, refuse_lookalike_ids, unused_codes, with_notes
from studies.importing.extract import Extract
from studies.importing.fields import squeezed
from studies.importing.publishing import publish, remarks_on
from studies.importing.records import Record
from studies.jobs import Progress, Work
from studies.models import Import, Patient, RosterChange, Study
from studies.refusal import Refusal
from studies.wording import count

_REMARKS = {
    "dates_changed": "Patients whose dates changed, and who are incomplete in an open review "
    "until you open a new version of it",
    "kept": "Patients kept from earlier rosters",
    "not_on_roster": "Patients with notes who are not on the roster, and are set aside",
}


def import_roster(source: Import, extract: Extract) -> Work:
    study = source.study
    patients = {patient.external_id: patient for patient in study.patients.all()}
    needs_index = study.outcomes.filter(window_start__isnull=False).exists()
    extract.check_mapping()
    gives_index = any("index_date" in part.positions for part in extract.parts)
    if needs_index and not (study.has_roster or gives_index):
        raise Refusal(
            "There is no column for index_date, which an outcome's window counts from. "
            "Choose its column: on the command line, --map index_date=COLUMN."
        )
    codes, rows = unused_codes(study), dict[str, int]()
    changes: list[RosterChange] = []
    counts = Counter(new=0, updated=0, dates_changed=0)

    def apply(record: Record) -> None:
        patient_id = record.id("patient_id")
        if patient_id in rows:
            raise record.fault("patient_id", f"this patient is also in row {rows[patient_id]:,}")
        rows[patient_id] = record.number
        patient = patients.get(patient_id) or Patient(
            study=study, external_id=patient_id, code=next(codes)
        )
        was_listed, before = study.has_roster and patient.enrolled, _values(patient)
        _fill(patient, record, needs_index)
        after = _values(patient)
        if not was_listed or after != before:
            changes.append(RosterChange(source=source, patient=patient, before=before))
            moved = any(before[name] != after[name] for name in ("index_date", "end_date"))
            patient.revision += moved or not was_listed
            counts["updated" if was_listed else "new"] += 1
            counts["dates_changed"] += moved and was_listed

    for _ in extract.read(apply):
        if not len(rows) % 1000:
            yield Progress("Reading the roster", extract.fraction)

    cohort = rows.keys() | {i for i, p in patients.items() if study.has_roster and p.enrolled}
    noted = set(with_notes(study).values_list("external_id", flat=True))
    refuse_lookalike_ids(cohort, noted)
    refuse_lookalike_ids(cohort - rows.keys(), rows.keys() - patients.keys())
    counts.update(kept=len(cohort) - len(rows), not_on_roster=len(noted - cohort))
    named = {
        squeezed(p.table.headings[n]) for p in extract.parts for n in p.positions.get("arm", [])
    }
    study.arm_columns = sorted(named.union(study.arm_columns))
    lines = [f"{count(counts['new'], 'new patient')}, and {counts['updated']:,} updated."]
    with transaction.atomic():
        _store(study, changes)
        return publish(source, extract, counts, lines + remarks_on(counts, _REMARKS))


def _values(patient: Patient) -> dict[str, Any]:
    return {name: getattr(patient, name) for name in RosterChange.FIELDS}


def _fill(patient: Patient, record: Record, needs_index: bool) -> None:
    """A column that the file lacks keeps its value."""
    patient.enrolled = not patient.erased
    for field in ("index_date", "end_date"):
        if record.has(field):
            setattr(patient, field, record.optional_date(field))
    if record.has("arm"):
        patient.arm = record.words("arm")
    patient.columns = patient.columns | record.others()
    if needs_index and patient.index_date is None:
        raise record.fault(
            "index_date", "the date is blank, and an outcome's window counts from it"
        )
    if patient.index_date and patient.end_date and patient.end_date < patient.index_date:
        raise record.fault("end_date", "follow-up ends before the index date")


def _store(study: Study, changes: list[RosterChange]) -> None:
    if not study.has_roster:  # until now, the notes said who the patients were
        study.patients.update(enrolled=False, revision=F("revision") + 1)
    patients = [change.patient for change in changes]
    update_rows([each for each in patients if each.pk], [*RosterChange.FIELDS, "revision"])
    Patient.objects.bulk_create([each for each in patients if not each.pk], batch_size=2000)
    RosterChange.objects.bulk_create(changes, batch_size=2000)
    describe_roster(study, exists=True)


def describe_roster(study: Study, *, exists: bool) -> None:
    """Brings what the study knows of its roster up to date."""
    study.has_roster = exists
    study.arms = sorted(study.patients.exclude(arm="").values_list("arm", flat=True).distinct())
    if study.arms and not study.blind:
        raise Refusal(
            "This roster has arms, so the study must be blind. Change its settings first."
        )
    study.save(update_fields=["has_roster", "arms", "arm_columns"])
    recount_notes(study)
