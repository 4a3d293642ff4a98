from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from studies.batches import batched
from studies.models import Note


def with_text(notes: QuerySet[Note], *fields: str) -> Iterator[tuple[Any, ...]]:
    """The fields and then the text, a batch at a time, so that no database sorts all the text."""
    for batch in batched(notes.order_by("id").values_list("id", "length"), lambda note: note[1]):
        rows = Note.objects.filter(id__in=[pk for pk, _ in batch]).order_by("id")
        yield from rows.values_list(*fields, "body__text")
