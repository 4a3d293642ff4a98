from django.db import models

from studies.models import Outcome, User


class Activity(models.TextChoices):
    REVIEW = "review"
    ADJUDICATION = "adjudication"
    PRACTICE = "practice"
    # Whole-chart reading, by the purpose of its sample.
    TRAINING = "training"
    VALIDATION = "validation"
    AUDIT = "audit"
    LABELS = "labels"
    CONFIRMATION = "confirmation"


class Sitting(models.Model):
    """One opening of a reading page, which reports a running total of active time."""

    id = models.UUIDField(primary_key=True)
    user = models.ForeignKey(User, models.CASCADE, related_name="sittings", db_index=False)
    reported_seconds = models.FloatField(default=0)
    reported_at = models.DateTimeField()
    # The end of the last stretch of the clock that was counted for this sitting.
    counted_until = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["user", "counted_until"], name="latest_sitting")]


class TimeEntry(models.Model):
    outcome = models.ForeignKey(Outcome, models.PROTECT, related_name="time", db_index=False)
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    activity = models.CharField(max_length=20, choices=Activity)
    day = models.DateField()
    seconds = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["outcome", "user", "activity", "day"], name="one_time_entry_per_day"
            )
        ]
