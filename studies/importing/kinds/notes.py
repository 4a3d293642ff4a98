"""Importing notes: stored in short batches, and visible in one update."""

import json
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import ExitStack

import numpy as np
from django.db import transaction
from django.db.models import F, Max, Min

from studies.batches import batched, insert_rows, insert_rows_returning_ids
from studies.importing.arrivals import arrivals
from studies.importing.cohort import Arrivers, recount_notes, with_notes
from studies.importing.extract import Extract
from studies.importing.fields import NOTE_LABELS, is_arm
from studies.importing.known_notes import KnownNotes
from studies.importing.multirow import Assembler, Part, with_words
from studies.importing.publishing import publish, remarks_on
from studies.importing.records import Record
from studies.jobs import Progress, Work
from studies.models import Import, Note, NoteText, Patient
from studies.query_plans import after_writing
from studies.refusal import Refusal
from studies.wording import count

_STORED = "study source patient external_id date columns digest length words unreadable".split()  # noqa: SIM905
_REMARKS = {
    "repeated": "Notes already known, and not stored again",
    "relabelled": "Of those, notes whose other columns differ (the first values are kept)",
    "duplicated": "Notes with the same patient, date and text as another, under another id",
    "empty": "Notes with no text",
    "filled": "Notes that were empty or unreadable before",
    "patients_not_on_roster": "Patients who are not on the roster",
    "rows_not_on_roster": "Their notes, set aside unless a later roster lists them",
    "patients_without_notes": "Patients on the roster with no notes so far",
}


def import_notes(source: Import, extract: Extract, eligibility_columns: Collection[str]) -> Work:
    store = _Store(source, eligibility_columns)
    store.choose_columns(extract)
    with ExitStack() as stack:
        has_lines = any("line" in part.positions for part in extract.parts)
        assembler = Assembler(stack) if has_lines else None
        for batch in batched(extract.read(store.read), lambda part: len(part.text)):
            store.add([part for part in batch if part.line is None])
            for part in batch:
                if assembler and part.line is not None:
                    assembler.add(part)
            yield Progress("Reading notes", extract.fraction)
        if assembler:
            for batch in batched(assembler.notes(), lambda part: len(part.text)):
                store.add(batch)
                yield Progress("Joining the rows of each note", assembler.fraction)
    yield Progress("Counting what came in", 1)
    return store.finish(extract)


def _words(text: str) -> int:
    """About len(text.split()), in a fifth of the time. It is 0 only for blank text."""
    if not text or text.isspace():
        return 0
    visible = np.frombuffer(b" " + text.encode(), np.uint8) > ord(" ")
    return max(1, int(np.count_nonzero(visible[1:] > visible[:-1])))


class _Store:
    def __init__(self, source: Import, deciding: Collection[str]) -> None:
        self._source, self._study, self._deciding = source, source.study, deciding
        self._patients = Arrivers(self._study)
        self._counts = Counter(new=0, repeated=0, relabelled=0, empty=0, filled=0, unreadable=0)
        self._known = KnownNotes(source, deciding, self._counts)
        self._reasons: Counter[str] = Counter()

    def choose_columns(self, extract: Extract) -> None:
        """A warehouse query often joins the roster to the notes. Arms stay on the roster alone."""
        extract.check_mapping()
        found = []
        for part in extract.parts:
            arms = self._study.arm_columns
            part.others = {n: at for n, at in part.others.items() if not is_arm(n, arms)}
            found.append([*(name for name in NOTE_LABELS if name in part.positions), *part.others])
            if lacking := set(self._deciding) - set(found[-1]):
                raise Refusal(
                    f"{part.prefix}An outcome chooses its eligible notes by '{min(lacking)}', "
                    "a column this file lacks."
                )
        self._source.columns = list(dict.fromkeys(name for names in found for name in names))
        self._source.unreliable_columns = [
            name for name in self._source.columns if not all(name in names for names in found)
        ]

    def read(self, record: Record) -> Part:
        positions = record.source.positions
        columns = {name: record.words(name) for name in NOTE_LABELS if name in positions}
        is_a_line = "line" in positions and record.given("line")
        if is_a_line and "note_id" not in positions:
            raise record.fault("line", "a note's lines need a note_id to join them by")
        return Part(
            record.source,
            record.number,
            record.id("note_id") if "note_id" in positions else "",
            record.id("patient_id"),
            record.date("note_date"),
            record.text("text"),
            columns | record.others() if record.source.others else columns,
            record.value("unreadable")[:100] if "unreadable" in positions else "",
            record.whole_number("version") if is_a_line and record.given("version") else 0,
            record.whole_number("line") if is_a_line else None,
        )

    def add(self, batch: list[Part]) -> None:
        new = list(self._known.new_among(list(map(with_words, batch))))
        words = [_words(note.text) for note, _ in new]
        self._reasons.update(note.unreadable for note, _ in new if note.unreadable)
        empty = sum(not n and not note.unreadable for (note, _), n in zip(new, words, strict=True))
        self._counts.update(new=len(new), empty=empty)
        with transaction.atomic():
            patients = self._patients.keys_of(note.patient_id for note in batch)
            rows = [
                (
                    *(self._study.pk, self._source.pk, patients[note.patient_id], note.note_id),
                    *(note.date.isoformat(), json.dumps(note.columns) if note.columns else "{}"),
                    *(digest, len(note.text), number, note.unreadable),
                )
                for (note, digest), number in zip(new, words, strict=True)
            ]
            ids = insert_rows_returning_ids(Note, _STORED, rows)
            if not self._source.dry_run:
                texts = [(pk, note.text) for pk, (note, _) in zip(ids, new, strict=True)]
                insert_rows(NoteText, ["note", "text"], texts)

    def finish(self, extract: Extract) -> str:
        study, source, counts = self._study, self._source, self._counts
        after_writing(counts["new"], Note, Patient, Import)
        counts.update(self._patients.against_roster(), unreadable=self._reasons.total())
        if study.has_roster:
            noted = set(with_notes(study).values_list("external_id", flat=True))
            without_notes = self._patients.roster - noted - self._patients.rows.keys()
            counts["patients_without_notes"] = len(without_notes)
        source.report = arrivals(source)
        counts["duplicated"] = source.report["duplicated"]
        with transaction.atomic():
            touched = Patient.objects.filter(id__in=source.notes.values("patient"), erased=False)
            touched.update(
                revision=F("revision") + 1, enrolled=F("enrolled") if study.has_roster else True
            )
            if counts["filled"]:
                earlier = study.notes.filter(replaced_by=None).exclude(source=source)
                filled = earlier.filter(external_id__in=source.notes.values("external_id"))
                filled.update(replaced_by=source)
            summary = publish(source, extract, counts, self._summary())
            recount_notes(study)
        return summary

    def _summary(self) -> Iterable[str]:
        counts, report = self._counts, self._source.report
        new, patients = count(counts["new"], "new note"), count(counts["patients"], "patient")
        yield f"{new}, in a file that covers {patients}."
        if counts["new"]:
            dates = self._source.notes.aggregate(first=Min("date"), last=Max("date"))
            yield f"They run from {dates['first']} to {dates['last']}."
            yield f"Notes per patient: median {report['median']:,}, most {report['most']:,}."
        yield from remarks_on(counts, _REMARKS)
        for outcome, notes in report["outside"]:
            yield f"Outside the window of '{outcome}': {notes:,}."
        for reason, notes in self._reasons.most_common(10):
            yield f"Unreadable ({reason}): {notes:,}."
        if self._reasons:
            yield "Where such a note counts, its patient is incomplete until you import its text."
