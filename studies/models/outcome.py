import secrets
from collections.abc import Mapping
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from studies.models.study import Study

_WITHIN_A_CENTURY = [MinValueValidator(-36525), MaxValueValidator(36525)]


def new_seed() -> int:
    return secrets.randbelow(2**31)


class Choices(models.Model):
    """How an outcome is measured: the draft on the outcome, and frozen in each protocol."""

    class Stop(models.TextChoices):
        FIRST = "first", "At the first event"
        ANY = "any", "At any event"
        ALL = "all", "Never: read everything"

    class Order(models.TextChoices):
        EARLIEST_FIRST = "earliest_first", "Shuffled, each patient's earliest note first"
        SHUFFLED = "shuffled", "Plain shuffle"

    class Scorer(models.TextChoices):
        RULES = "rules", "The terms above"
        LINEAR = "linear", "The linear scorer, trained on labels"
        TRANSFORMER = "transformer", "The transformer scorer"
        IMPORTED = "imported", "Scores imported from your own model"

    TRAINED = ("linear", "transformer")

    codebook = models.TextField(blank=True, max_length=100_000)
    terms = models.JSONField(default=list, blank=True)
    concepts = models.JSONField(default=dict, blank=True)
    cues = models.JSONField(default=dict, blank=True)
    # The contexts in which a match does not count.
    drop = models.JSONField(default=list, blank=True)
    window_start = models.IntegerField(null=True, blank=True, validators=_WITHIN_A_CENTURY)
    window_end = models.IntegerField(null=True, blank=True, validators=_WITHIN_A_CENTURY)
    eligible = models.JSONField(default=dict, blank=True)
    stop = models.CharField(max_length=20, choices=Stop, default=Stop.FIRST)
    order = models.CharField(max_length=20, choices=Order, default=Order.EARLIEST_FIRST)
    scorer = models.CharField(max_length=20, choices=Scorer, default=Scorer.RULES)
    # Whether a linear scorer discards plain negatives before the transformer.
    cascade = models.BooleanField(default=False)
    threshold = models.FloatField(
        default=0.5, validators=[MinValueValidator(0), MaxValueValidator(1)]
    )
    seed = models.PositiveIntegerField(default=new_seed, validators=[MaxValueValidator(2**31 - 1)])

    class Meta:
        abstract = True

    def choices(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in Choices._meta.fields}

    @property
    def is_trained(self) -> bool:
        return self.scorer in self.TRAINED

    @property
    def has_window(self) -> bool:
        return self.window_start is not None

    def window(self, index_date: date | None, end_date: date | None) -> tuple[date, date] | None:
        """A patient's first and last day, both included. None where every note counts."""
        if self.window_start is None or self.window_end is None or index_date is None:
            return None
        last = index_date + timedelta(self.window_end)
        return index_date + timedelta(self.window_start), min(last, end_date or last)

    @cached_property
    def _allowed(self) -> dict[str, set[str]]:
        return {name: {v.casefold() for v in values} for name, values in self.eligible.items()}

    def allows(self, column: str, value: str) -> bool:
        return value.casefold() in self._allowed[column]

    def takes_note(
        self, window: tuple[date, date] | None, day: date, columns: Mapping[str, str]
    ) -> bool:
        """Whether a note is in its patient's window, and eligible."""
        if window and not window[0] <= day <= window[1]:
            return False
        return all(self.allows(name, columns.get(name, "")) for name in self.eligible)


class Outcome(Choices):
    study = models.ForeignKey(Study, models.CASCADE, related_name="outcomes")
    key = models.SlugField()
    name = models.CharField(max_length=200)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="one_outcome_per_key")]
