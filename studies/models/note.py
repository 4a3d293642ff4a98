from typing import Self

from django.db import models

from studies.models.imports import Import
from studies.models.patient import Patient
from studies.models.study import Study


class NoteQuerySet(models.QuerySet["Note"]):
    def published(self) -> Self:
        return self.filter(source__published=True, replaced_by=None)

    def in_use(self) -> Self:
        """Of the patients of the cohort."""
        return self.published().filter(patient__enrolled=True)


class Note(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="notes", db_index=False)
    patient = models.ForeignKey(Patient, models.CASCADE, related_name="notes", db_index=False)
    source = models.ForeignKey(Import, models.CASCADE, related_name="notes")
    external_id = models.CharField(max_length=200)
    date = models.DateField()
    # Every other column of the file: note_type, author_role and the rest.
    columns = models.JSONField(default=dict)
    # Of the patient, date and text: tells a repeated note from a changed one.
    digest = models.CharField(max_length=32)
    # An erased note keeps its length if, and only if, it was in use and had words.
    length = models.PositiveIntegerField()
    words = models.PositiveIntegerField()
    # Why some or all of the text is missing, if so.
    unreadable = models.CharField(max_length=100, blank=True)
    # The import that brought an empty or unreadable note again, with its text.
    replaced_by = models.ForeignKey(
        Import, models.DO_NOTHING, null=True, related_name="+", db_index=False
    )

    objects = NoteQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["study", "external_id", "source"], name="one_note_per_id"
            )
        ]
        indexes = [models.Index(fields=["patient", "date", "digest"], name="notes_of_a_patient")]


class NoteText(models.Model):
    """Apart from the note, so that listing notes reads no text."""

    note = models.OneToOneField(Note, models.CASCADE, primary_key=True, related_name="body")
    text = models.TextField()
