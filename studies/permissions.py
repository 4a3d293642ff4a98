"""Who may do what in a study."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import wraps
from typing import Any, Concatenate, cast

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404

from studies.models import Job, Membership, Outcome, Role, Study, User
from studies.models.study import LOCKED
from studies.prepared import prepared


class Action(Enum):
    ENTER = "enter"
    REVIEW = "review"
    ADJUDICATE = "adjudicate"
    MONITOR = "monitor"
    SCREEN = "screen"
    MANAGE = "manage"


_ALLOWED: dict[str, set[Action]] = {
    Role.ABSTRACTOR: {Action.ENTER, Action.REVIEW},
    Role.COORDINATOR: set(Action) - {Action.MANAGE},
    Role.ADMIN: set(Action),
}
_JUDGING = {Action.REVIEW, Action.ADJUDICATE}


@dataclass(frozen=True)
class Access:
    """One person's standing in one study."""

    user: User
    study: Study
    role: str
    has_seen_arms: bool

    @property
    def can(self) -> dict[str, bool]:
        """For templates: `access.can.manage`."""
        return {action.value: self.objection(action) is None for action in Action}

    def objection(self, action: Action) -> str | None:
        if action not in _ALLOWED[self.role]:
            return f"Your role in this study ({self.role}) does not allow this."
        if self.study.locked_as and action in _JUDGING:
            return LOCKED
        if self.has_seen_arms and action in _JUDGING:
            return "You have seen this study's arms, so you can no longer judge its passages."
        return None

    def require(self, action: Action) -> None:
        if objection := self.objection(action):
            raise PermissionDenied(objection)

    @property
    def jobs(self) -> QuerySet[Job]:
        """Those that this person may watch and stop."""
        if self.objection(Action.MANAGE):
            kinds = Job.Kind.TRAIN, Job.Kind.SCREEN, Job.Kind.PHENOTYPE, Job.Kind.COUNT
            return self.study.jobs.filter(kind__in=kinds)
        return self.study.jobs.all()

    def outcome(self, key: str) -> Outcome:
        return get_object_or_404(self.study.outcomes, key=key)


@prepared
def _membership(user: int, study: int) -> QuerySet[Membership, tuple[str, bool, bool]]:
    rows = Membership.objects.filter(user_id=user, study_id=study)
    return rows.values_list("role", "active", "has_seen_arms")


def authorise(user: User, study: Study, action: Action) -> Access:
    """To an outsider the study does not exist."""
    found = _membership(user.pk, study.pk)
    role, active, has_seen_arms = found[0] if found else ("", False, False)
    if not (active or user.is_superuser):
        raise Http404
    access = Access(user, study, Role.ADMIN if user.is_superuser else role, has_seen_arms)
    access.require(action)
    return access


def signed_in(request: Any) -> User:
    """The user of a request that has passed authentication."""
    return cast(User, request.user)


def study_page(
    action: Action,
) -> Callable[
    [Callable[Concatenate[HttpRequest, Access, ...], HttpResponseBase]],
    Callable[..., HttpResponseBase],
]:
    """Turns a view's `slug` into an Access, which templates find as `request.access`."""

    def decorate(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
        @wraps(view)
        def page(request: HttpRequest, slug: str, **kwargs: Any) -> HttpResponseBase:
            access = authorise(signed_in(request), get_object_or_404(Study, slug=slug), action)
            request.access = access  # type: ignore[attr-defined]
            return view(request, access, **kwargs)

        return page

    return decorate


def studies_of(user: User) -> QuerySet[Study]:
    studies = Study.objects.order_by("name")
    if user.is_superuser:
        return studies
    return studies.filter(memberships__user=user, memberships__active=True)


def _administered_by(user: User) -> QuerySet[Membership]:
    return user.memberships.filter(role=Role.ADMIN, active=True)


def may_create_studies(user: User) -> bool:
    return user.is_superuser or _administered_by(user).exists()


def may_reset_password(admin: User, member: User) -> bool:
    """A password link opens the account, so the admin must already run all of its studies."""
    if admin.is_superuser:
        return True
    elsewhere = member.memberships.filter(active=True).exclude(
        study__in=_administered_by(admin).values("study")
    )
    return not member.is_superuser and not elsewhere.exists()
