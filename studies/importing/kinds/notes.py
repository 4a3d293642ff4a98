"""Importing notes: stored in short batches, and visible in one update."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from typing import NamedTuple

from django.db import transaction
from django.db.models import F, Max, Min

from studies.batches import batched, insert_rows, insert_rows_returning_ids
from studies.importing import limits
from studies.importing.arrivals import arrivals
from studies.importing.cohort import Arrivers, note_latest_date, with_notes
from studies.importing.extract import Extract
from studies.importing.fields import NOTE_LABELS, is_arm
from studies.importing.markup import Unreadable, plain_text
from studies.importing.multirow import Assembler, Part
from studies.importing.publishing import publish, remarks_on
from studies.importing.records import Record
from studies.jobs import Progress, Work
from studies.models import Import, Note, NoteText, Patient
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


class _Known(NamedTuple):
    digest: str
    columns: dict[str, str]
    patient_id: str
    # Whether an earlier import brought it without any text, or without all of it.
    is_empty: bool = False
    is_unreadable: bool = False


def import_notes(source: Import, extract: Extract, eligibility_columns: Collection[str]) -> Work:
    store = _Store(source, eligibility_columns)
    store.choose_columns(extract)
    with ExitStack() as stack:
        assembler = (
            Assembler(stack) if any("line" in part.positions for part in extract.parts) else None
        )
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


def _with_words(note: Part) -> Part:
    try:
        text = plain_text(note.text)
    except Unreadable as reason:
        return note._replace(text="", unreadable=str(reason))
    if len(text) > limits.MAX_CELL_CHARACTERS:
        complaint = f"the note has over {limits.MAX_CELL_CHARACTERS:,} characters, the limit"
        raise note.source.fault(note.row, "text", complaint)
    return note if text is note.text else note._replace(text=text)


def _digest(*texts: object) -> str:
    return hashlib.sha256("\n".join(map(str, texts)).encode()).hexdigest()[:32]


class _Store:
    def __init__(self, source: Import, deciding: Collection[str]) -> None:
        self._source, self._study, self._deciding = source, source.study, deciding
        self._patients = Arrivers(self._study)
        self._counts = Counter(new=0, repeated=0, relabelled=0, empty=0, filled=0, unreadable=0)
        self._reasons: Counter[str] = Counter()

    def choose_columns(self, extract: Extract) -> None:
        """A warehouse query often joins the roster to the notes. Arms stay on the roster alone."""
        extract.check_mapping()
        found = []
        for part in extract.parts:
            arms = self._study.arm_columns
            part.others = {n: at for n, at in part.others.items() if not is_arm(n, arms)}
            found.append([*(name for name in NOTE_LABELS if name in part.positions), *part.others])
            for name in set(self._deciding) - set(found[-1]):
                raise Refusal(
                    f"{part.prefix}An outcome chooses its eligible notes by '{name}', "
                    "a column this file lacks."
                )
        self._source.columns = list(dict.fromkeys(name for names in found for name in names))
        self._source.unreliable_columns = [
            name for name in self._source.columns if not all(name in names for names in found)
        ]

    def read(self, record: Record) -> Part:
        positions = record.source.positions
        columns = {name: record.value(name) for name in NOTE_LABELS if name in positions}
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
        new = list(self._unknown(list(map(_with_words, batch))))
        words = [len(note.text.split()) for note, _ in new]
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

    def _unknown(self, batch: list[Part]) -> Iterator[tuple[Part, str]]:
        digests = [_digest(note.patient_id, note.date, note.text) for note in batch]
        for n, (note, digest) in enumerate(zip(batch, digests, strict=True)):
            if not note.note_id:
                labels = (note.columns.get(name, "") for name in NOTE_LABELS)
                batch[n] = note._replace(note_id=f"note-{_digest(digest, *labels)[:20]}")
        known = self._stored([note.note_id for note in batch])
        for note, digest in zip(batch, digests, strict=True):
            earlier = known.get(note.note_id)
            if earlier and not self._takes_the_place_of(note, digest, earlier):
                self._check_repeat(note, digest, earlier)
            else:
                known[note.note_id] = _Known(digest, note.columns, note.patient_id)
                yield note, digest

    def _stored(self, note_ids: list[str]) -> dict[str, _Known]:
        notes = self._study.notes.filter(external_id__in=note_ids, replaced_by=None).order_by("id")
        fields = (
            "external_id",
            "digest",
            "columns",
            "words",
            "unreadable",
            "source",
            "patient__external_id",
        )
        return {
            note_id: _Known(digest, columns, patient)
            if source == self._source.pk
            else _Known(digest, columns, patient, not words, bool(fault))
            for note_id, digest, columns, words, fault, source, patient in notes.values_list(
                *fields
            )
        }

    def _takes_the_place_of(self, note: Part, digest: str, earlier: _Known) -> bool:
        """A note that came without its text may come again with it."""
        if note.unreadable or note.patient_id != earlier.patient_id:
            return False
        fills = earlier.is_unreadable or (earlier.is_empty and digest != earlier.digest)
        self._counts["filled"] += fills
        return fills

    def _check_repeat(self, note: Part, digest: str, earlier: _Known) -> None:
        differing = {
            name for name, value in note.columns.items() if earlier.columns.get(name) != value
        }
        # A later extract that only links to a note that is already here changes nothing.
        changed = digest != earlier.digest and not (
            note.unreadable and note.patient_id == earlier.patient_id
        )
        if changed or (deciding := differing.intersection(self._deciding)):
            what = "text, patient or date" if changed else min(deciding)
            raise note.source.fault(
                note.row,
                "note_id" if "note_id" in note.source.positions else "text",
                f"this note is already known with another {what}, from an earlier row or import. "
                "A stored note is never replaced: give the changed note an id of its own",
            )
        self._source.unreliable_columns += sorted(differing - set(self._source.unreliable_columns))
        self._counts.update(repeated=1, relabelled=bool(differing))

    def finish(self, extract: Extract) -> str:
        study, source, counts = self._study, self._source, self._counts
        counts.update(self._patients.against_roster(), unreadable=self._reasons.total())
        if study.has_roster:
            noted = set(with_notes(study).values_list("external_id", flat=True))
            counts["patients_without_notes"] = len(
                self._patients.roster - noted - self._patients.rows.keys()
            )
        source.report = arrivals(source)
        counts["duplicated"] = source.report["duplicated"]
        with transaction.atomic():
            touched = Patient.objects.filter(id__in=source.notes.values("patient"))
            touched.update(
                revision=F("revision") + 1, enrolled=F("enrolled") if study.has_roster else True
            )
            if counts["filled"]:
                earlier = study.notes.filter(replaced_by=None).exclude(source=source)
                earlier.filter(external_id__in=source.notes.values("external_id")).update(
                    replaced_by=source
                )
            summary = publish(source, extract, counts, self._summary())
            note_latest_date(study)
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
