"""A run's scores for the notes that count, across the whole cohort."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from django.db.models import BinaryField, Case, F, FilteredRelation, Q, When

from screening.models import Run
from studies.models import Choices, Note


class CountedNote(NamedTuple):
    patient: int
    date: date
    words: int
    # None if the run has not scored it.
    top_score: float | None
    # Its passages, if one of them scores at least the floor.
    packed: bytes | None


def counted_notes(run: Run, choices: Choices, floor: float = 2) -> Iterator[CountedNote]:
    study = run.outcome.study
    dates = study.patients.filter(enrolled=True).values_list("id", "index_date", "end_date")
    windows = {pk: choices.window(index, end) for pk, index, end in dates}
    reaching = When(scored__top_score__gte=floor, then=F("scored__packed"))
    rows = (
        Note.objects.in_use()
        .filter(study=study, words__gt=0)
        .annotate(
            scored=FilteredRelation("scores", condition=Q(scores__run=run.pk)),
            top=F("scored__top_score"),
            packed=Case(reaching, output_field=BinaryField()),
        )
        .values_list(
            "patient", "date", "words", "top", "packed", *["columns"] * bool(choices.eligible)
        )
    )
    for row in rows.iterator():
        if choices.takes_note(windows[row[0]], row[1], row[5] if choices.eligible else {}):
            yield CountedNote(*row[:5])
