import secrets
from collections.abc import Mapping
from datetime import date, timedelta
from functools import cached_property, lru_cache
from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from studies.details import EVENT_DATE, Field, fields_in
from studies.models.study import Study

USUAL_SECOND_SHARE = 0.1
# The setting that each of these is the first or the last day of.
PERIODS = {
    "window_start": "window",
    "window_end": "window",
    "exclusion_start": "exclusion_window",
    "exclusion_end": "exclusion_window",
}
Days = tuple[date, date]
_WITHIN_A_CENTURY = [MinValueValidator(-36525), MaxValueValidator(36525)]


def new_seed() -> int:
    return secrets.randbelow(2**31)


@lru_cache(maxsize=2**13)  # it is asked for every note and every row of a table
def _days(first: int | None, last: int | None, index: date | None, end: date | None) -> Days | None:
    if first is None or last is None or index is None:
        return None
    return index + timedelta(first), min(index + timedelta(last), end or date.max)


class Choices(models.Model):
    """How an outcome is measured: the draft on the outcome, and frozen in each protocol."""

    class Stop(models.TextChoices):
        FIRST = "first", "At the first event"
        ANY = "any", "At any event"
        LAST = "last", "At the latest value"
        ALL = "all", "Never: read everything"

    class Order(models.TextChoices):
        EARLIEST_FIRST = "earliest_first", "Shuffled, each patient's earliest note first"
        SHUFFLED = "shuffled", "Plain shuffle"
        LIKELIEST_FIRST = "likeliest_first", "Highest scores first, for a quality measure"

    class Wins(models.TextChoices):
        EXCLUSION = "exclusion", "The exclusion"
        HIT = "hit", "The hit"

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
    # Whether one verdict settles a passage's copies.
    copies = models.BooleanField(default=True)
    # The share that a second person reads. None is a tenth, in a team of two abstractors or more.
    double_review = models.FloatField(
        null=True, blank=True, validators=[MinValueValidator(0), MaxValueValidator(1)]
    )
    confirm_events = models.BooleanField(default=False)
    fields = models.JSONField(default=list, blank=True)
    # A quality measure has hits, whose look-back period is the window, and exclusions.
    measure = models.BooleanField(default=False)
    exclusion_start = models.IntegerField(null=True, blank=True, validators=_WITHIN_A_CENTURY)
    exclusion_end = models.IntegerField(null=True, blank=True, validators=_WITHIN_A_CENTURY)
    wins = models.CharField(max_length=20, choices=Wins, default=Wins.EXCLUSION)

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

    def scope(self) -> dict[str, Any]:
        """What decides which notes count."""
        return {name: getattr(self, name) for name in (*PERIODS, "eligible")}

    @property
    def marks_copies(self) -> bool:
        return self.copies and self.stop != "all"

    @property
    def merges_copies(self) -> bool:
        """Not where a later copy could count for more than the first: by date, or by period."""
        return self.copies and self.stop in ("first", "any") and self.exclusion_start is None

    @property
    def second_share(self) -> float:
        return USUAL_SECOND_SHARE if self.double_review is None else self.double_review

    @property
    def second_reads(self) -> set[str]:
        """The reasons for which a passage is read twice."""
        if self.confirm_events:
            return {"random", "confirm"}
        return {"random"} if self.second_share else set()

    @property
    def asked(self) -> tuple[Field, ...]:
        return fields_in(tuple(self.fields), self.measure)

    @property
    def asks_date(self) -> bool:
        return any(field.key == EVENT_DATE for field in self.asked)

    def windows(self, index_date: date | None, end_date: date | None) -> list[Days | None]:
        """A patient's first and last day for an event, and for an exclusion."""
        own = _days(self.window_start, self.window_end, index_date, end_date)
        return [own, _days(self.exclusion_start, self.exclusion_end, index_date, end_date) or own]

    def window(self, index_date: date | None, end_date: date | None) -> Days | None:
        """The first and last day of the notes that count. None where every note does."""
        own, other = self.windows(index_date, end_date)
        if own is other or not (own and other):
            return own
        return min(own[0], other[0]), max(own[1], other[1])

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
    # As `screening.phenotype.Phenotype` describes it.
    phenotype = models.JSONField(default=dict, blank=True)
    # A measure's hits and exclusions closed in an hour without NLP, if the team knows it.
    manual_hits_per_hour = models.FloatField(
        null=True, blank=True, validators=[MinValueValidator(0.001), MaxValueValidator(10**4)]
    )

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="one_outcome_per_key")]

    def settings(self) -> list[str]:
        """The names of all that a user sets."""
        return ["name", "manual_hits_per_hour", "phenotype", *self.choices()]
