"""Telling a new note from a repeated one, and from a changed one."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from studies.importing.fields import NOTE_LABELS
from studies.importing.multirow import Part
from studies.models import Import


class _Known(NamedTuple):
    digest: str
    columns: dict[str, str]
    patient_id: str
    # Whether an earlier import brought it without any text, or without all of it.
    is_empty: bool = False
    is_unreadable: bool = False


def _digest(*texts: object) -> str:
    return hashlib.sha256("\n".join(map(str, texts)).encode()).hexdigest()[:32]


def _holds(whole: str, part: str) -> bool:
    joined = "".join(whole.split())
    return all("".join(line.split()) in joined for line in part.splitlines())


class KnownNotes:
    """`deciding` are the columns that decide eligibility. Repeats are added to `counts`."""

    def __init__(self, source: Import, deciding: Collection[str], counts: Counter[str]) -> None:
        self._source, self._study = source, source.study
        self._deciding, self._counts = deciding, counts

    def new_among(self, batch: list[Part]) -> Iterator[tuple[Part, str]]:
        """Each with its digest, and with an id if it had none."""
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
        fields = ("external_id", "patient__external_id", "digest", "columns", "words", "unreadable")
        rows = notes.values_list(*fields, "source")
        known = {}
        for note_id, patient, digest, columns, words, unreadable, source in rows:
            if source == self._source.pk:
                known[note_id] = _Known(digest, columns, patient)
            else:
                known[note_id] = _Known(digest, columns, patient, not words, bool(unreadable))
        return known

    def _stored_text(self, note: Part) -> str:
        stored = self._study.notes.filter(external_id=note.note_id, replaced_by=None).order_by("id")
        return stored.values_list("body__text", flat=True).last() or ""

    def _takes_the_place_of(self, note: Part, digest: str, earlier: _Known) -> bool:
        """A note that came without its text may come again with it."""
        if note.unreadable or note.patient_id != earlier.patient_id:
            return False
        # Part of a note gives way only to a text that holds that part.
        grows = earlier.is_unreadable and _holds(note.text, self._stored_text(note))
        fills = grows or (earlier.is_empty and digest != earlier.digest)
        self._counts["filled"] += fills
        return fills

    def _check_repeat(self, note: Part, digest: str, earlier: _Known) -> None:
        differing = {
            name for name, value in note.columns.items() if earlier.columns.get(name, "") != value
        }
        # A later extract with only a link to a note that is here, or part of it, changes nothing.
        is_less = note.unreadable and note.patient_id == earlier.patient_id
        changed = digest != earlier.digest and not (
            is_less and _holds(self._stored_text(note), note.text)
        )
        if changed or (deciding := differing.intersection(self._deciding)):
            what = "text, patient or date" if changed else min(deciding)
            raise note.fault(
                "note_id" if "note_id" in note.source.positions else "text",
                f"this note is already known with another {what}, from an earlier row or import. "
                "A stored note is never replaced: give the changed note an id of its own. "
                "If a note spans rows, they must come in one import, with a column for the line",
            )
        self._source.unreliable_columns += sorted(differing - set(self._source.unreliable_columns))
        self._counts.update(repeated=1, relabelled=bool(differing))
