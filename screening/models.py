from django.db import models

from screening.retention import Checked, kept_at
from studies.models import Choices, Import, Job, Note, Outcome, Patient, Study


class TrainedModel(models.Model):
    """A stored row never changes, so its number says what produced a run's scores."""

    outcome = models.ForeignKey(Outcome, models.CASCADE, related_name="trained")
    scorer = models.CharField(max_length=20, choices=Choices.Scorer)
    created_at = models.DateTimeField(auto_now_add=True)
    # Results on held-out patients. None for a model that was trained elsewhere.
    report = models.JSONField()
    patients = models.ManyToManyField(Patient, related_name="+")
    # A linear model. A transformer's files are its parts.
    content = models.BinaryField()
    # Of its weights.
    digest = models.CharField(max_length=100, default="")
    complete = models.BooleanField(default=True)

    @property
    def was_trained(self) -> bool:
        return "auc" in self.report


class ModelPart(models.Model):
    """A piece of one of a transformer's files, in order of id."""

    model = models.ForeignKey(TrainedModel, models.CASCADE, related_name="parts")
    name = models.CharField(max_length=50)
    content = models.BinaryField()


class KnownScores(models.Model):
    """Digests of some passages, with the scores that one engine gave them."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="+", db_index=False)
    engine = models.CharField(max_length=110)
    packed = models.BinaryField()

    class Meta:
        indexes = [models.Index(fields=["study", "engine"], name="scores_of_an_engine")]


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

    @property
    def name(self) -> str:
        return f"{'Terms' if self.scorer == 'rules' else self.scorer.title()} run {self.pk}"


class Batch(models.Model):
    """Notes that a job is still to score. It is deleted as their scores are stored."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+")
    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    notes = models.JSONField()
    characters = models.PositiveBigIntegerField()
    # Of the run, with this batch and those before it.
    share_done = models.FloatField()
    taken = models.BooleanField(default=False)


class Shortcuts(models.Model):
    """Which of int8 and the cascade a transformer's run uses, and the check that decided it."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True)
    int8 = models.BooleanField()
    # The cascade's linear model, if it is used, and the score that lets a passage through.
    gate = models.BinaryField(default=b"")
    cutoff = models.FloatField(default=0)
    threshold = models.FloatField()
    sample = models.JSONField()
    summary = models.TextField()

    def hold_at(self, threshold: float) -> bool:
        """Another threshold flags other passages than the check asked the shortcuts to keep."""
        sample = (Checked(*each) for each in self.sample)
        return threshold == self.threshold or kept_at(threshold, sample).is_enough

    @classmethod
    def summary_of(cls, run: Run | None) -> str:
        return cls.objects.filter(run=run).values_list("summary", flat=True).first() or ""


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
