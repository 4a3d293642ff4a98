from django.db import models

from studies.models.imports import Import
from studies.models.patient import Patient


class FeatureRow(models.Model):
    """A patient's imported counts, as 32-bit floats in the order of the import's columns."""

    source = models.ForeignKey(Import, models.CASCADE, related_name="feature_rows")
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="+")
    packed = models.BinaryField()
