from typing import Any, NoReturn, TypeVar

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone

from studies.models.study import Study
from studies.models.user import User

_Row = TypeVar("_Row", bound=models.Model)


def _refuse() -> NoReturn:
    raise TypeError("Rows of this table are never changed or deleted.")


class AppendOnlyQuerySet(models.QuerySet[_Row]):
    def update(self, **kwargs: Any) -> NoReturn:
        _refuse()

    def delete(self) -> NoReturn:
        _refuse()


class AppendOnly(models.Model):
    objects = AppendOnlyQuerySet.as_manager()

    class Meta:
        abstract = True

    def save(self, **kwargs: Any) -> None:
        if not self._state.adding:
            _refuse()
        super().save(**kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse()


class AuditEntry(AppendOnly):
    """Who did what. It holds settings, counts and internal keys, and no patient data."""

    study = models.ForeignKey(Study, models.PROTECT, null=True, related_name="+")
    # None for the command line.
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    at = models.DateTimeField(default=timezone.now)
    action = models.CharField(max_length=50)
    details = models.JSONField(default=dict, encoder=DjangoJSONEncoder)

    @staticmethod
    def name_of(username: str | None, action: str) -> str:
        return username or ("(not signed in)" if action == "sign_in.failed" else "(command line)")

    @property
    def who(self) -> str:
        return self.name_of(self.user.username if self.user else None, self.action)


class Seal(AppendOnly):
    """See `studies.seals`."""

    position = models.BigIntegerField(primary_key=True)
    entry = models.OneToOneField(AuditEntry, models.DO_NOTHING, db_constraint=False)
    digest = models.CharField(max_length=64)
