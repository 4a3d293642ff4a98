from typing import Self

from django.db import models

from studies.models.imports import Import
from studies.models.patient import Patient
from studies.models.study import Study


class NoteQuerySet(models.QuerySet["Note"]):
    def in_use(self) -> Self:
        """Notes of finished imports, for patients of the cohort."""
        return self.filter(source__published=True, patient__enrolled=True)


class Note(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="notes", db_index=False)
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="notes")
    source = models.ForeignKey(Import, models.CASCADE, related_name="notes")
    external_id = models.CharField(max_length=200)
    date = models.DateField()
    # Every other column of the file: note_type, author_role and the rest.
    columns = models.JSONField(default=dict)
    # Of the patient, date and text: tells a repeated note from a changed one.
    digest = models.CharField(max_length=32)
    length = models.PositiveIntegerField()
    words = models.PositiveIntegerField()

    objects = NoteQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "external_id"], name="one_note_per_id")
        ]


class NoteText(models.Model):
    """Apart from the note, so that listing notes reads no text."""

    note = models.OneToOneField(Note, models.CASCADE, primary_key=True, related_name="body")
    text = models.TextField()
