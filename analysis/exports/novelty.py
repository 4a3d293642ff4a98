"""Each note's share of new information."""

from collections.abc import Iterator, Sequence
from itertools import groupby, tee
from typing import Any

from analysis.exports import columns as c
from analysis.exports.columns import Column, Sheet
from screening.text.novelty import proportions
from studies.batches import batched
from studies.models import NoteText, Outcome, Study


def novelty(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    meaning = f"The share of its sentences that the {study.earlier_notes} notes before it lack"
    has_news = Column("has_news", "integer", f"1 if that share is over {study.novelty_cutoff:g}")
    share = Column("new_information_proportion", "number", meaning)
    return Sheet([c.PATIENT_ID, c.NOTE_ID, c.NOTE_DATE, share, has_news], _rows(study))


def _notes(study: Study) -> Iterator[tuple[Any, ...]]:
    notes = study.notes.in_use().filter(words__gt=0).order_by("patient", "date", "id")
    rows = notes.values_list("patient__external_id", "external_id", "date", "id", "length")
    for batch in batched(rows, lambda row: row[4]):
        found = NoteText.objects.filter(pk__in=[row[3] for row in batch])
        texts = dict(found.values_list("note", "text"))
        yield from ((*row[:3], texts[row[3]]) for row in batch)


def _rows(study: Study) -> Iterator[tuple[Any, ...]]:
    for _, own in groupby(_notes(study), lambda note: note[0]):
        notes, again = tee(own)
        shares = proportions((note[3] for note in again), study.earlier_notes)
        for note, share in zip(notes, shares, strict=True):
            yield *note[:3], round(share, 4), int(share > study.novelty_cutoff)
