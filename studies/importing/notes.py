"""Importing notes: stored in short batches, and visible in one update."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection
from datetime import date
from typing import NamedTuple

from django.db import transaction
from django.db.models import F

from studies.batches import batched, insert_rows
from studies.importing.cohort import (
    note_latest_date,
    refuse_lookalike_ids,
    unused_codes,
    with_notes,
)
from studies.importing.fields import FIELDS
from studies.importing.publishing import publish
from studies.importing.records import Record, Records
from studies.jobs import Progress, Work
from studies.models import Import, Note, NoteText, Patient
from studies.refusal import Refusal
from studies.wording import count

_LABELS = ("note_type", "author_role")
# A warehouse query often joins the roster to the notes. Arms are kept on the roster alone.
_ARM_COLUMNS = {name for f in FIELDS["roster"] if f.name == "arm" for name in (f.name, *f.aliases)}


class _Incoming(NamedTuple):
    row: int
    external_id: str
    patient_id: str
    date: date
    text: str
    columns: dict[str, str]
    digest: str


def import_notes(source: Import, records: Records, eligibility_columns: Collection[str]) -> Work:
    labels = [name for name in _LABELS if name in records.positions]
    source.columns = labels + [name for name in records.others if name not in _ARM_COLUMNS]
    for name in set(eligibility_columns) - set(source.columns):
        raise Refusal(
            f"An outcome chooses its eligible notes by '{name}', a column this file lacks."
        )
    store = _Store(source, records, eligibility_columns)
    has_ids = "note_id" in records.positions
    notes = (_read(record, labels, has_ids) for record in records)
    for batch in batched(notes, lambda note: len(note.text)):
        store.add(batch)
        yield Progress("Importing notes", records.fraction)
    return _summary(store.finish())


def _read(record: Record, labels: list[str], has_ids: bool) -> _Incoming:
    patient_id, day, text = record.id("patient_id"), record.date("note_date"), record.text("text")
    columns = {name: record.value(name) for name in labels} | {
        name: value for name, value in record.others().items() if name not in _ARM_COLUMNS
    }
    digest = hashlib.sha256(f"{patient_id}\n{day}\n{text}".encode()).hexdigest()[:32]
    if has_ids:
        note_id = record.id("note_id")
    else:
        labelled = "\n".join([digest, *(columns.get(name, "") for name in _LABELS)])
        note_id = "note-" + hashlib.sha256(labelled.encode()).hexdigest()[:20]
    return _Incoming(record.number, note_id, patient_id, day, text, columns, digest)


class _Store:
    def __init__(self, source: Import, records: Records, deciding: Collection[str]) -> None:
        self._source, self._study, self._records = source, source.study, records
        self._deciding = deciding
        self._patients = dict(self._study.patients.values_list("external_id", "id"))
        self._codes = unused_codes(self._study)
        self._in_file: Counter[str] = Counter()
        self._counts = Counter(new=0, repeated=0, relabelled=0, empty=0)

    def add(self, batch: list[_Incoming]) -> None:
        self._in_file.update(note.patient_id for note in batch)
        new = self._unknown(batch)
        words = [len(note.text.split()) for note in new]
        self._counts.update(new=len(new), empty=words.count(0))
        with transaction.atomic():
            self._add_patients({note.patient_id for note in new} - self._patients.keys())
            insert_rows(
                Note,
                "study source patient external_id date columns digest length words".split(),  # noqa: SIM905
                [
                    (
                        self._study.pk,
                        self._source.pk,
                        self._patients[note.patient_id],
                        note.external_id,
                        note.date.isoformat(),
                        json.dumps(note.columns),
                        note.digest,
                        len(note.text),
                        number,
                    )
                    for note, number in zip(new, words, strict=True)
                ],
            )
            stored = self._study.notes.filter(external_id__in=[n.external_id for n in new])
            ids = dict(stored.values_list("external_id", "id"))
            insert_rows(NoteText, ["note", "text"], [(ids[n.external_id], n.text) for n in new])

    def _unknown(self, batch: list[_Incoming]) -> list[_Incoming]:
        stored = self._study.notes.filter(external_id__in=[note.external_id for note in batch])
        known = {row[0]: row[1:] for row in stored.values_list("external_id", "digest", "columns")}
        new = []
        for note in batch:
            if note.external_id in known:
                self._check_repeat(note, *known[note.external_id])
            else:
                known[note.external_id] = (note.digest, note.columns)
                new.append(note)
        return new

    def _check_repeat(self, note: _Incoming, digest: str, columns: dict[str, str]) -> None:
        differing = {name for name, value in note.columns.items() if columns.get(name) != value}
        deciding = differing.intersection(self._deciding)
        if digest != note.digest or deciding:
            what = "text, patient or date" if digest != note.digest else min(deciding)
            raise self._records.fault(
                note.row,
                "note_id" if "note_id" in self._records.positions else "text",
                f"this note is already known with another {what}, from an earlier row or "
                "import. A stored note is never replaced: give the changed note an id of its own",
            )
        self._counts.update(repeated=1, relabelled=bool(differing))

    def _add_patients(self, patient_ids: set[str]) -> None:
        added = Patient.objects.bulk_create(
            Patient(study=self._study, external_id=each, code=next(self._codes))
            for each in sorted(patient_ids)
        )
        self._patients.update((patient.external_id, patient.pk) for patient in added)

    def finish(self) -> Counter[str]:
        study, counts = self._study, self._counts
        roster = set(study.patients.filter(enrolled=True).values_list("external_id", flat=True))
        refuse_lookalike_ids(roster, self._in_file)
        if study.has_roster:
            outsiders = self._in_file.keys() - roster
            counts["patients_not_on_roster"] = len(outsiders)
            counts["notes_not_on_roster"] = sum(self._in_file[each] for each in outsiders)
            noted = set(with_notes(study).values_list("external_id", flat=True))
            counts["patients_without_notes"] = len(roster - noted - self._in_file.keys())
        counts["patients"] = len(self._in_file)
        with transaction.atomic():
            touched = Patient.objects.filter(id__in=self._source.notes.values("patient"))
            touched.update(
                revision=F("revision") + 1, enrolled=F("enrolled") if study.has_roster else True
            )
            publish(self._source, counts)
            note_latest_date(study)
        return counts


def _summary(counts: Counter[str]) -> str:
    lines = [
        f"Imported {count(counts['new'], 'new note')}. "
        f"The file covers {count(counts['patients'], 'patient')}."
    ]
    remarks = {
        "repeated": "Notes already known, and not stored again",
        "relabelled": "Of those, notes whose other columns differ (the first values are kept)",
        "empty": "Notes with no text",
        "patients_not_on_roster": "Patients in the file who are not on the roster",
        "notes_not_on_roster": "Their notes, set aside unless a later roster lists them",
        "patients_without_notes": "Patients on the roster with no notes so far",
    }
    lines += [f"{words}: {counts[name]:,}." for name, words in remarks.items() if counts[name]]
    return "\n".join(lines)
