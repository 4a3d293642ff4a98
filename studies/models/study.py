from datetime import date

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from studies.refusal import Refusal

LOCKED = "The study is locked. An admin can unlock it, with a reason."


class Study(models.Model):
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=200)
    data_through = models.DateField(null=True, blank=True)
    mask_terms = models.JSONField(default=list, blank=True)
    blind = models.BooleanField(default=True)
    idle_minutes = models.FloatField(
        default=2, validators=[MinValueValidator(0.1), MaxValueValidator(60)]
    )
    lease_minutes = models.FloatField(
        default=15, validators=[MinValueValidator(0.01), MaxValueValidator(24 * 60)]
    )
    words_per_minute = models.PositiveIntegerField(
        default=300, validators=[MinValueValidator(10), MaxValueValidator(5000)]
    )
    hourly_rate = models.FloatField(
        default=65, validators=[MinValueValidator(0), MaxValueValidator(10**6)]
    )
    hours_per_day = models.FloatField(
        default=9, validators=[MinValueValidator(0.1), MaxValueValidator(10**4)]
    )
    # How many of a patient's previous notes tell what is new, and the share that marks a note.
    earlier_notes = models.PositiveIntegerField(
        default=10, validators=[MinValueValidator(1), MaxValueValidator(50)]
    )
    novelty_cutoff = models.FloatField(
        default=0.2, validators=[MinValueValidator(0), MaxValueValidator(1)]
    )
    # The fingerprint of its results, while it is locked.
    locked_as = models.CharField(max_length=64, blank=True, default="")
    simulated = models.BooleanField(default=False)

    # Kept by imports.
    has_roster = models.BooleanField(default=False)
    arms = models.JSONField(default=list, blank=True)
    arm_columns = models.JSONField(default=list, blank=True)
    notes_in_use = models.PositiveBigIntegerField(default=0)
    latest_note_date = models.DateField(null=True, blank=True)

    SETTINGS = (
        "name",
        "data_through",
        "mask_terms",
        "blind",
        "idle_minutes",
        "lease_minutes",
        "words_per_minute",
        "hourly_rate",
        "hours_per_day",
        "earlier_notes",
        "novelty_cutoff",
    )

    @property
    def complete_through(self) -> date | None:
        """The last day for which the study is taken to hold every note."""
        return self.data_through or self.latest_note_date

    def has_measures(self) -> bool:
        return self.outcomes.filter(measure=True).exists()

    def check_unlocked(self) -> None:
        if Study.objects.filter(pk=self.pk).exclude(locked_as="").exists():
            raise Refusal(LOCKED)
