from django.db import models

from studies.models.imports import Import
from studies.models.patient import Patient


class Code(models.Model):
    """A dated diagnosis or procedure code, as the file wrote it."""

    source = models.ForeignKey(Import, models.CASCADE, related_name="codes")
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="codes", db_index=False)
    date = models.DateField()
    system = models.CharField(max_length=200)
    code = models.CharField(max_length=200)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["patient", "date", "system", "code"], name="one_code_a_day"
            )
        ]
