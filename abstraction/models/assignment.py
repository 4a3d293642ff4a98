import uuid

from django.db import models

from abstraction.models.item import Item
from abstraction.models.protocol import Protocol
from studies.models import Outcome, User


class Assignment(models.Model):
    """An item leased to one abstractor. It takes one verdict, ever."""

    class State(models.TextChoices):
        HELD = "held"
        ANSWERED = "answered"
        RELEASED = "released"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    item = models.ForeignKey(Item, models.PROTECT, related_name="assignments")
    outcome = models.ForeignKey(Outcome, models.PROTECT, related_name="+", db_index=False)
    protocol = models.ForeignKey(Protocol, models.PROTECT, related_name="+", db_index=False)
    user = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    state = models.CharField(max_length=10, choices=State, default=State.HELD)
    # Whether the reader is told that the text is older than the window.
    predates = models.BooleanField(default=False)
    issued_at = models.DateTimeField()
    # The holder's last sign of life. The lease runs from here.
    seen_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["outcome", "user"], condition=models.Q(state="held"), name="one_lease_each"
            ),
        ]
