from django.db import models

from studies.models.study import Study
from studies.models.user import User


class Import(models.Model):
    """One file's arrival. Its rows are invisible until it is published."""

    class Kind(models.TextChoices):
        ROSTER = "roster"
        NOTES = "notes"
        SCORES = "scores"

    study = models.ForeignKey(Study, models.CASCADE, related_name="imports")
    kind = models.CharField(max_length=20, choices=Kind)
    file_name = models.TextField()
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    published = models.BooleanField(default=False)
    columns = models.JSONField(default=list)
    counts = models.JSONField(default=dict)
