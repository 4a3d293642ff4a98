from django.db import models

from screening.models import Run
from studies.models import Choices, Outcome, User


class Protocol(Choices):
    """An outcome's choices as they stood when its review was opened."""

    outcome = models.ForeignKey(Outcome, models.PROTECT, related_name="protocols")
    version = models.PositiveIntegerField()
    current = models.BooleanField(default=True)
    run = models.ForeignKey(Run, models.PROTECT, related_name="+")
    # Verdicts given under an earlier version than this are kept, but their passages are reread.
    counts_from = models.PositiveIntegerField(default=1)
    opened_at = models.DateTimeField(auto_now_add=True)
    opened_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["outcome", "version"], name="one_protocol_per_version"),
            models.UniqueConstraint(
                fields=["outcome"], condition=models.Q(current=True), name="one_current_protocol"
            ),
        ]

    @property
    def hits(self) -> list[tuple[str, int]]:
        """Each term and its matches in all screened notes. None at all suggests a slip."""
        return [(term, self.run.hits.get(term, 0)) for term in self.terms if self.scorer == "rules"]

    @classmethod
    def of(cls, outcome: Outcome) -> "Protocol | None":
        return outcome.protocols.filter(current=True).first()
