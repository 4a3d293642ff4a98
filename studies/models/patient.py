from django.db import models

from studies.models.study import Study

ID_MARK = "[id]"
# A shorter id cannot be told from a dose or a day.
SHORTEST_MASKED_ID = 4


class Patient(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="patients")
    external_id = models.CharField(max_length=200)
    # Random, and all that abstractors see.
    code = models.CharField(max_length=12)
    # False for someone who has notes but is not on the roster. Their notes are kept unused, so
    # that a later roster does not turn them into a patient with no notes.
    enrolled = models.BooleanField(default=False)
    # They withdrew, and nothing enrols them again.
    erased = models.BooleanField(default=False)
    index_date = models.DateField(null=True)
    end_date = models.DateField(null=True)
    arm = models.TextField(blank=True)
    columns = models.JSONField(default=dict)
    # Goes up whenever the patient's notes, dates or enrolment change. Whatever was worked out
    # from an older revision is out of date.
    revision = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "external_id"], name="one_patient_per_id"),
            models.UniqueConstraint(fields=["study", "code"], name="one_patient_per_code"),
        ]
