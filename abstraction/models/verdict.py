from django.db import models
from django.utils import timezone

from abstraction.models.assignment import Assignment
from abstraction.models.item import Item
from abstraction.models.protocol import Protocol
from studies.models import AppendOnly, Outcome, User


class Answer(models.TextChoices):
    YES = "yes"
    NO = "no"
    UNSURE = "unsure"
    EXCLUDE = "exclude"


class Verdict(AppendOnly):
    class Kind(models.TextChoices):
        READ = "read"
        UNDO = "undo"
        ADJUDICATION = "adjudication"
        # Lets a first read stand without its second.
        WAIVER = "waiver"

    class SecondRead(models.TextChoices):
        RANDOM = "random"
        CONFIRM = "confirm"

    item = models.ForeignKey(Item, models.PROTECT, related_name="verdicts")
    outcome = models.ForeignKey(Outcome, models.PROTECT, related_name="+", db_index=False)
    protocol = models.ForeignKey(Protocol, models.PROTECT, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    assignment = models.OneToOneField(Assignment, models.PROTECT, null=True)
    replaces = models.OneToOneField("self", models.PROTECT, null=True, related_name="replaced_by")
    kind = models.CharField(max_length=20, choices=Kind)
    # Blank for an undo.
    answer = models.CharField(max_length=50, blank=True)
    predates = models.BooleanField(default=False)
    # Why the passage is also to be read by a colleague, if it is.
    second_read = models.CharField(max_length=10, choices=SecondRead, blank=True, default="")
    revealed_arm = models.BooleanField(default=False)
    seconds = models.FloatField(null=True)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["outcome", "user", "id"], name="verdicts_by_person")]


class Comment(models.Model):
    """Apart from its verdict, since it may quote the note and so must be erasable."""

    MAX_LENGTH = 2000

    verdict = models.OneToOneField(Verdict, models.PROTECT, primary_key=True)
    text = models.TextField()


class Details(models.Model):
    """The values of the outcome's fields. Like a comment, they must be erasable."""

    verdict = models.OneToOneField(Verdict, models.PROTECT, primary_key=True)
    values = models.JSONField()


class Attempt(models.Model):
    """A practice answer to an adjudicated passage. It has no part in any result."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="attempts")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    answer = models.CharField(max_length=50)
    is_right = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["item", "user"], name="one_attempt_each")]
