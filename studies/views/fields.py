"""Form fields that several pages share."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.utils.text import slugify


class LinesField(forms.CharField):
    """A list of texts, one on each line."""

    def __init__(self, rows: int, **kwargs: Any) -> None:
        super().__init__(widget=forms.Textarea({"rows": rows}), required=False, **kwargs)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> Any:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


def unused_slug(name: str, others: QuerySet[Any], field: str) -> str:
    base = slugify(name)[:30].strip("-") or field
    taken = set(others.values_list(field, flat=True))
    candidates = (base, *(f"{base}-{n}" for n in range(2, len(taken) + 2)))
    return next(each for each in candidates if each not in taken)
