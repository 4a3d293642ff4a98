from django.db import models

from studies.models import Outcome


class Cohort(models.Model):
    """One method's answer for every patient. A stored row changes only to gain its controls."""

    class Method(models.TextChoices):
        CANDIDATES = "candidates"
        CRITERIA = "criteria"
        TREE = "tree", "Decision tree"
        LASSO = "lasso", "Adaptive LASSO"

    outcome = models.ForeignKey(Outcome, models.CASCADE, related_name="cohorts")
    method = models.CharField(max_length=20, choices=Method)
    created_at = models.DateTimeField(auto_now_add=True)
    # Of the settings and the data that it rests on.
    fingerprint = models.CharField(max_length=64)
    settings = models.JSONField()
    report = models.JSONField()
    # Arrays of `phenotypes.cohorts.PATIENT` and `MATCH`.
    patients = models.BinaryField()
    matches = models.BinaryField(default=b"")
    matching = models.JSONField(default=dict)

    @property
    def name(self) -> str:
        return f"{self.get_method_display()} run {self.pk}"
