from django.db import models

from studies.models.study import Study
from studies.models.user import User


class Role(models.TextChoices):
    ABSTRACTOR = "abstractor"
    COORDINATOR = "coordinator"
    ADMIN = "admin"


class Membership(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)
    # The row outlives removal from the team, so that having seen the arms is never forgotten.
    active = models.BooleanField(default=True)
    has_seen_arms = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "study"], name="one_role_per_study")]
