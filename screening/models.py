from django.db import models

from studies.models import Choices, Import, Note, Outcome, Patient


class TrainedModel(models.Model):
    """A stored row never changes, so its number says what produced a run's scores."""

    outcome = models.ForeignKey(Outcome, models.CASCADE, related_name="trained")
    scorer = models.CharField(max_length=20, choices=Choices.Scorer)
    created_at = models.DateTimeField(auto_now_add=True)
    # Results on held-out patients. Empty for a model that was loaded from a file.
    report = models.JSONField()
    patients = models.ManyToManyField(Patient, related_name="+")
    content = models.BinaryField()


class Run(models.Model):
    """One scorer's results for one outcome. Notes that arrive later are added to it."""

    outcome = models.ForeignKey(Outcome, models.CASCADE, related_name="runs")
    scorer = models.CharField(max_length=20, choices=Choices.Scorer)
    # Everything that decides the scores.
    recipe = models.JSONField()
    # How often each term was found.
    hits = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)
    published = models.BooleanField(default=False)


class NoteScores(models.Model):
    """A note with no row in a run is unscreened. A stored row never changes."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="scores", db_index=False)
    note = models.ForeignKey(Note, models.CASCADE, related_name="scores")
    # For imported scores.
    source = models.ForeignKey(Import, models.CASCADE, null=True, related_name="+")
    passages = models.PositiveIntegerField()
    top_score = models.FloatField()
    packed = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "note"], name="one_score_per_note")]
