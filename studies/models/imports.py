from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

from studies.models.job import Job
from studies.models.patient import Patient
from studies.models.study import Study
from studies.models.user import User


class Import(models.Model):
    """One arrival of files. Its rows are invisible unless it is published."""

    class Kind(models.TextChoices):
        ROSTER = "roster"
        NOTES = "notes"
        CODES = "codes"
        FEATURES = "features"
        LABELS = "labels"
        SCORES = "scores"

    FOR_AN_OUTCOME = (Kind.LABELS, Kind.SCORES)

    study = models.ForeignKey(Study, models.CASCADE, related_name="imports")
    job = models.OneToOneField(Job, models.CASCADE, related_name="source")
    kind = models.CharField(max_length=20, choices=Kind)
    file_name = models.TextField()
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    published = models.BooleanField(default=False)
    # The columns that the user chose, by the signature of each table.
    choices = models.JSONField(default=dict)
    # The features, or the notes' other columns, and
    # those of them that some notes lack or that rows disagree on.
    columns = models.JSONField(default=list)
    unreliable_columns = models.JSONField(default=list)
    # For labels: the outcome's window and eligible notes at the time.
    scope = models.JSONField(default=dict)
    counts = models.JSONField(default=dict)
    summary = models.TextField(blank=True)
    report = models.JSONField(default=dict)

    @property
    def dry_run(self) -> bool:
        return bool(self.job.options["dry_run"])


class RosterChange(models.Model):
    """What a roster import overwrote, so that it can be withdrawn."""

    FIELDS = ("enrolled", "index_date", "end_date", "arm", "columns")

    source = models.ForeignKey(Import, models.CASCADE, related_name="roster_changes")
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="+")
    before = models.JSONField(encoder=DjangoJSONEncoder)
