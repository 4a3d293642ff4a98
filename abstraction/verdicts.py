"""Recording and undoing verdicts. Each is safe to repeat."""

from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from abstraction.charts import lock_user, locked, refresh, settled_answer
from abstraction.leases import HELD, RELEASED, Turn, issue, leases_in, take_turn
from abstraction.models import Assignment, Chart, Comment, Item, Protocol, Verdict
from studies.models import User
from studies.refusal import Refusal

RECENT = 20


class Past(NamedTuple):
    """An item's earlier verdict."""

    id: int
    version: int
    answer: str


def history(item_id: int) -> list[Past]:
    rows = Verdict.objects.filter(item=item_id).order_by("id")
    return [Past(*row) for row in rows.values_list("id", "protocol__version", "answer")]


def lock_charts(protocol: Protocol, item_ids: list[int]) -> list[Chart]:
    ids = Item.objects.filter(pk__in=item_ids).values("chart")
    charts = list(locked(Chart.objects.filter(pk__in=ids).order_by("id")))
    for chart in charts:
        if chart.protocol_id == protocol.pk:
            chart.protocol = protocol  # saves a query
    return charts


def append_verdict(
    chart: Chart,
    item_id: int,
    past: list[Past],
    protocol: Protocol,
    comment: str = "",
    **fields: Any,
) -> None:
    """Call with the chart locked."""
    verdict = Verdict.objects.create(
        item_id=item_id,
        outcome_id=chart.outcome_id,
        protocol_id=protocol.pk,
        replaces_id=past[-1].id if past else None,
        **fields,
    )
    if comment := comment.strip():
        Comment.objects.create(verdict=verdict, text=comment)
    given = [*((each.version, each.answer) for each in past), (protocol.version, verdict.answer)]
    Item.objects.filter(pk=item_id).update(answer=settled_answer(chart.protocol, given))
    refresh(chart)


@transaction.atomic
def record_verdict(
    *,
    assignment: Assignment,
    protocol: Protocol,
    answer: str,
    comment: str = "",
    revealed_arm: bool = False,
    seconds: float | None = None,
) -> tuple[bool, Turn]:
    """Whether this answer is the assignment's stored one, and the abstractor's next turn.

    `protocol` is the current one. An answer after the lease ended still counts, unless the
    passage has gone to someone else.
    """
    user, item_id = assignment.user, assignment.item_id
    lock_user(user)
    charts = lock_charts(protocol, [item_id])
    if not charts:  # its note was withdrawn a moment ago
        return False, take_turn(protocol, user)
    chart = charts[0]
    row = Assignment.objects.filter(pk=assignment.pk)
    answered = Assignment.State.ANSWERED
    if row.filter(state=HELD).update(state=answered) or (
        _is_still_free(assignment) and row.filter(state=RELEASED).update(state=answered)
    ):
        held_for = max(0.0, (timezone.now() - assignment.issued_at).total_seconds())
        append_verdict(
            chart,
            item_id,
            history(item_id),
            protocol if assignment.protocol_id == protocol.pk else assignment.protocol,
            comment,
            kind=Verdict.Kind.READ,
            assignment_id=assignment.pk,
            user_id=user.pk,
            answer=answer,
            revealed_arm=revealed_arm,
            seconds=None if seconds is None else min(seconds, held_for),
        )
        stored = True
    else:
        stored = Verdict.objects.filter(assignment=assignment, answer=answer).exists()
    return stored, take_turn(protocol, user)


def _is_still_free(assignment: Assignment) -> bool:
    later = Assignment.objects.filter(item=assignment.item_id, issued_at__gte=assignment.issued_at)
    return not later.exclude(pk=assignment.pk).exists()


def correctable(protocol: Protocol, user: User) -> QuerySet[Verdict]:
    """The user's own verdicts that still stand and still count, newest first."""
    return Verdict.objects.filter(
        outcome=protocol.outcome_id,
        user=user,
        kind=Verdict.Kind.READ,
        replaced_by=None,
        item__flagged=True,
        protocol__version__gte=protocol.counts_from,
    ).order_by("-id")


@transaction.atomic
def undo_verdict(*, assignment: Assignment, protocol: Protocol) -> Turn:
    """Withdraws the verdict, and gives its passage back to the same person to answer again."""
    user, item_id = assignment.user, assignment.item_id
    lock_user(user)
    lease = leases_in(protocol.outcome).filter(user=user)
    charts = lock_charts(protocol, [item_id, *lease.values_list("item", flat=True)])
    if not correctable(protocol, user).filter(assignment=assignment).exists():
        undone = Verdict.objects.filter(replaces__assignment=assignment, kind=Verdict.Kind.UNDO)
        if undone.exists():
            return take_turn(protocol, user)
        raise Refusal("This verdict can no longer be changed. Ask the coordinator.")
    chart = next(each for each in charts if each.pk == assignment.item.chart_id)
    if chart.protocol_id != protocol.pk:
        raise Refusal("The review is being brought up to date. Try again in a moment.")
    lease.update(state=RELEASED)
    for other in charts:
        refresh(other)
    past = history(item_id)
    append_verdict(chart, item_id, past, protocol, kind=Verdict.Kind.UNDO, user_id=user.pk)
    return Turn("assigned", issue(chart, item_id, user))
