"""A run's scores for the notes that count, across the whole cohort."""

from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple

from django.db.models import BinaryField, Case, F, FilteredRelation, Q, QuerySet, When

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


def with_scores(notes: QuerySet[Note], run_id: int, floor: float) -> Any:
    """Adds `passages`, the `top` score and, where that reaches the floor, `packed`."""
    reaching = When(scored__top_score__gte=floor, then=F("scored__packed"))
    return notes.annotate(
        scored=FilteredRelation("scores", condition=Q(scores__run=run_id)),
        passages=F("scored__passages"),
        top=F("scored__top_score"),
        packed=Case(reaching, output_field=BinaryField()),
    )


def counted_notes(run: Run, choices: Choices, floor: float = 2) -> Iterator[CountedNote]:
    """No score reaches the default floor, so no passages are fetched."""
    study = run.outcome.study
    dates = study.patients.filter(enrolled=True).values_list("id", "index_date", "end_date")
    windows = {pk: choices.window(index, end) for pk, index, end in dates}
    notes = with_scores(Note.objects.in_use().filter(study=study, words__gt=0), run.pk, floor)
    more = ["columns"] if choices.eligible else []
    rows = notes.values_list("patient", "date", "words", "top", "packed", *more)
    for row in rows.iterator():
        if choices.takes_note(windows[row[0]], row[1], row[5] if choices.eligible else {}):
            yield CountedNote(*row[:5])
