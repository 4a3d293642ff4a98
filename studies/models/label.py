from django.db import models

from studies.models.imports import Import
from studies.models.note import Note
from studies.models.outcome import Outcome
from studies.models.patient import Patient


class Label(models.Model):
    """A known answer for a patient, a note or a passage. It never enters the outcome table."""

    source = models.ForeignKey(Import, models.CASCADE, related_name="labels")
    outcome = models.ForeignKey(Outcome, models.CASCADE, related_name="labels")
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="+")
    note = models.ForeignKey(Note, models.PROTECT, null=True, related_name="+")
    start = models.PositiveIntegerField(null=True)
    end = models.PositiveIntegerField(null=True)
    value = models.BooleanField()
    onset_date = models.DateField(null=True)
