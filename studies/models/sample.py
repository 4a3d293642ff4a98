from django.db import models
from django.utils import timezone

from studies.models.audit import AppendOnly
from studies.models.imports import Import
from studies.models.note import Note
from studies.models.outcome import Outcome
from studies.models.patient import Patient
from studies.models.user import User


class Sample(models.Model):
    """Patients drawn at random, whose charts are read whole."""

    class Purpose(models.TextChoices):
        TRAINING = "training"
        VALIDATION = "validation"
        AUDIT = "audit"
        LABELS = "labels"
        CONFIRMATION = "confirmation"

    # In these an abstractor gives the patient a category. In the others, they mark passages.
    OF_PATIENTS = ("labels", "confirmation")
    OF_PASSAGES = ("training", "validation", "audit")

    outcome = models.ForeignKey(Outcome, models.CASCADE, related_name="samples")
    purpose = models.CharField(max_length=20, choices=Purpose)
    seed = models.PositiveIntegerField()
    stratified_by = models.JSONField(default=list)
    # For each stratum, its name and the keys of all the patients who could have been drawn.
    strata = models.JSONField()
    # How many people read each chart.
    readers = models.PositiveSmallIntegerField(default=1)
    # Labels that a team made by reading whole charts. Then nothing was drawn here.
    source = models.ForeignKey(Import, models.CASCADE, null=True, related_name="samples")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    @property
    def labels_patients(self) -> bool:
        return self.purpose in self.OF_PATIENTS

    @property
    def name(self) -> str:
        return f"{self.get_purpose_display()} sample {self.pk}"


class SampledPatient(models.Model):
    """In order of id, the first few of a stratum are a random sample of it too."""

    sample = models.ForeignKey(Sample, models.CASCADE, related_name="members", db_index=False)
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="sampled")
    stratum = models.PositiveIntegerField()
    # How many patients this one stands for.
    weight = models.FloatField()

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["sample", "patient"], name="drawn_once")]


class Reading(AppendOnly):
    """Someone's sign-off of a whole note. Their later one takes its place."""

    outcome = models.ForeignKey(Outcome, models.PROTECT, related_name="readings", db_index=False)
    note = models.ForeignKey(Note, models.PROTECT, related_name="+")
    user = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    # The passages that record the event, each as [start, end].
    marks = models.JSONField()
    # Whether it settles a disagreement between two readers.
    decides = models.BooleanField(default=False)
    at = models.DateTimeField(default=timezone.now)


class PatientVerdict(AppendOnly):
    """An abstractor's category for a whole patient. Their later one takes its place."""

    outcome = models.ForeignKey(Outcome, models.PROTECT, related_name="patient_verdicts")
    patient = models.ForeignKey(Patient, models.PROTECT, related_name="+")
    user = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    category = models.CharField(max_length=50)
    onset_date = models.DateField(null=True)
    decides = models.BooleanField(default=False)
    at = models.DateTimeField(default=timezone.now)
