from typing import Any

from django.db import models

from abstraction.models.protocol import Protocol
from studies.models import Outcome, Patient

# An index would slow each verdict. Without one, a constraint reads all charts per deleted item.
_POINTER: Any = {"null": True, "related_name": "+", "db_index": False, "db_constraint": False}


class Chart(models.Model):
    """One patient's review for one outcome. Every change to that review locks this row first.

    All of it follows from the notes, the protocol and the verdicts.
    """

    outcome = models.ForeignKey(Outcome, models.CASCADE, related_name="charts", db_index=False)
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="+")

    # Set when the chart is filled from the notes.
    protocol = models.ForeignKey(Protocol, models.CASCADE, related_name="charts", db_index=False)
    revision = models.PositiveIntegerField()
    index_date = models.DateField(null=True)
    end_date = models.DateField(null=True)
    # Why the patient can have no result whatever the verdicts, if so.
    obstacle = models.CharField(max_length=20, blank=True)
    notes = models.PositiveIntegerField(default=0)
    passages = models.PositiveIntegerField(default=0)
    # Flagged passages that repeat an earlier one.
    copies = models.PositiveIntegerField(default=0)
    words = models.PositiveBigIntegerField(default=0)

    # Set again after every lease and verdict.
    basis = models.CharField(max_length=20)
    event = models.ForeignKey("Item", models.DO_NOTHING, **_POINTER)
    resolved_at = models.DateTimeField(null=True)
    flagged = models.PositiveIntegerField(default=0)
    read = models.PositiveIntegerField(default=0)
    to_read = models.PositiveIntegerField(default=0)
    to_check = models.PositiveIntegerField(default=0)
    unsure = models.PositiveIntegerField(default=0)
    next_item = models.ForeignKey("Item", models.DO_NOTHING, **_POINTER)
    # The queue is the charts in order of rank.
    rank = models.BigIntegerField(null=True)
    # The next passage to be read a second time, and the user who may not be the one to do it.
    second_item = models.ForeignKey("Item", models.DO_NOTHING, **_POINTER)
    first_reader = models.BigIntegerField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["outcome", "patient"], name="one_chart_per_patient")
        ]
        indexes = [
            models.Index(fields=["protocol", "rank"], name="queue"),
            models.Index(
                fields=["protocol", "first_reader"],
                condition=models.Q(first_reader__isnull=False),
                name="second_queue",
            ),
        ]
