from django.db import models
from django.utils import timezone

from studies.models.study import Study
from studies.models.user import User


class Job(models.Model):
    """Long work on a study. A study's jobs run one at a time, oldest first."""

    class Kind(models.TextChoices):
        IMPORT = "import", "Importing"
        SCREEN = "screen", "Screening"
        TRAIN = "train", "Training"
        PHENOTYPE = "phenotype", "Finding the cohort"
        OPEN = "open", "Opening the review"
        WITHDRAW = "withdraw", "Withdrawing an import"
        ERASE = "erase", "Erasing"
        UPDATE = "update", "Bringing the review up to date"
        COUNT = "count", "Counting"

    class State(models.TextChoices):
        QUEUED = "queued", "Waiting to start"
        RUNNING = "running", "Running"
        DONE = "done", "Done"
        FAILED = "failed", "Failed"
        CANCELLED = "cancelled", "Cancelled"

    ACTIVE = (State.QUEUED, State.RUNNING)

    study = models.ForeignKey(Study, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=20, choices=Kind)
    options = models.JSONField(default=dict)
    by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    state = models.CharField(max_length=20, choices=State, default=State.QUEUED, db_index=True)
    created_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True)
    # How often its process has ended under it.
    interruptions = models.PositiveIntegerField(default=0)
    message = models.TextField(blank=True)
    # The figures of a count.
    result = models.JSONField(null=True)

    step = models.CharField(max_length=300, blank=True)
    fraction = models.FloatField(default=0)
    # When the current step was first seen, and how far it was then: the basis of the time left.
    timed_from = models.DateTimeField(null=True)
    timed_from_fraction = models.FloatField(default=0)

    @property
    def is_active(self) -> bool:
        return self.state in self.ACTIVE

    @property
    def can_cancel(self) -> bool:
        # Half an erasure would leave text of a patient who can no longer be named.
        return self.kind != self.Kind.ERASE

    @property
    def can_resume(self) -> bool:
        # An import that stops leaves nothing behind to carry on from.
        stopped = self.state in (self.State.CANCELLED, self.State.FAILED)
        return stopped and self.kind not in (self.Kind.IMPORT, self.Kind.COUNT)

    @property
    def percent(self) -> int:
        return int(self.fraction * 100)

    @property
    def seconds_left(self) -> int | None:
        gained = self.fraction - self.timed_from_fraction
        if self.state != self.State.RUNNING or self.timed_from is None or gained <= 0:
            return None
        spent = (timezone.now() - self.timed_from).total_seconds()
        return 1 + int(spent * (1 - self.fraction) / gained)
