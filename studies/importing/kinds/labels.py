"""Importing labels that a team already has, for patients, notes or passages."""

from collections import Counter
from datetime import date

from django.db import transaction

from studies.batches import batched, insert_rows
from studies.importing.extract import Extract
from studies.importing.numbers import decimal
from studies.importing.publishing import publish, remarks_on
from studies.importing.records import Record
from studies.jobs import Progress, Work
from studies.models import Import, Label, Outcome
from studies.wording import count

_WORDS = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}
_REMARKS = {"repeated": "Already known", "blank": "Patients with no label, left out"}
_SUBJECT = ("patient", "note", "start", "end")

Subject = tuple[int, int | None, int | None, int | None]


def _read_label(record: Record) -> bool:
    word = record.value("label").casefold()
    if (number := decimal(_WORDS.get(word, word))) in (0, 1):
        return bool(number)
    raise record.fault("label", "a label is 1 or 0")


def import_labels(source: Import, extract: Extract, outcome: Outcome) -> Work:
    study = source.study
    patients = dict(study.patients.values_list("external_id", "id"))
    current = study.notes.published().values_list("external_id", "id", "patient", "length")
    notes = {row[0]: row[1:] for row in current}
    stored = outcome.labels.values_list(*_SUBJECT, "value", "onset_date")
    known: dict[Subject, tuple[bool, date | None]] = {row[:4]: row[4:] for row in stored}
    counts = Counter(new=0, repeated=0, positive=0)

    def subject_of(record: Record) -> Subject:
        patient = patients.get(record.id("patient_id")) if record.value("patient_id") else None
        if not record.value("note_id"):
            if patient is None:
                raise record.fault("patient_id", "a label needs a patient or a note of the study")
            if record.given("start") or record.given("end"):
                raise record.fault("start", "a passage's label needs a note_id")
            return patient, None, None, None
        if record.id("note_id") not in notes:
            raise record.fault("note_id", "the study has no such note. Import the notes first")
        note, owner, length = notes[record.id("note_id")]
        if record.value("patient_id") and patient != owner:
            raise record.fault("patient_id", "the note is another patient's")
        whole = not (record.given("start") or record.given("end"))
        return (owner, note, None, None) if whole else (owner, note, *record.span(length))

    def parse(record: Record) -> tuple[object, ...] | None:
        if not (record.given("label") or record.value("note_id")):
            counts["blank"] += 1  # a table of all patients, of whom only some were reviewed
            return None
        subject = subject_of(record)
        value, onset = _read_label(record), record.optional_date("onset_date")
        if subject in known:
            if known[subject] != (value, onset):
                raise record.fault("label", "an earlier row or import labels this differently")
            counts["repeated"] += 1
            return None
        known[subject] = value, onset
        counts.update(new=1, positive=value)
        return source.pk, outcome.pk, *subject, value, onset and onset.isoformat()

    for batch in batched(extract.read(parse), max_rows=2000):
        with transaction.atomic():
            fields = ["source", "outcome", *_SUBJECT, "value", "onset_date"]
            insert_rows(Label, fields, [row for row in batch if row])
        yield Progress("Reading labels", extract.fraction)
    lines = [
        f"{count(counts['new'], 'new label')} for '{outcome.name}'.",
        f"Labelled 1: {counts['positive']:,}.",
    ]
    with transaction.atomic():
        source.scope = outcome.scope()
        source.save(update_fields=["scope"])
        return publish(source, extract, counts, lines + remarks_on(counts, _REMARKS))
