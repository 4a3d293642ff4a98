import uuid

from django.db import models

from studies.models import Outcome, Patient, SampledPatient, User


class ChartLease(models.Model):
    """A sampled patient's chart, held by the one person who is reading it whole."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    outcome = models.ForeignKey(Outcome, models.CASCADE, related_name="chart_leases")
    member = models.ForeignKey(SampledPatient, models.CASCADE, related_name="+")
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="+")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    # Whether its holder settles the disagreements of two readers.
    decides = models.BooleanField(default=False)
    seen_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["outcome", "user"], name="one_chart_each"),
            models.UniqueConstraint(fields=["outcome", "patient"], name="one_reader_per_chart"),
        ]
