"""Recording and undoing verdicts. Each is safe to repeat."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from abstraction.charts import lock_user, refresh
from abstraction.leases import HELD, RELEASED, Turn, issue, leases_in, take_turn
from abstraction.ledger import Ledger, lock_charts
from abstraction.models import Assignment, Protocol, Verdict
from abstraction.second_reads import second_read_for
from studies.batches import update_where
from studies.models import User
from studies.refusal import Refusal

RECENT = 20


@transaction.atomic
def record_verdict(
    *,
    assignment: Assignment,
    protocol: Protocol,
    answer: str,
    comment: str = "",
    fields: Mapping[str, Any] | None = None,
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
    if _mark_answered(assignment, HELD) or (
        _may_answer_late(assignment, protocol) and _mark_answered(assignment, RELEASED)
    ):
        held_for = max(0.0, (timezone.now() - assignment.issued_at).total_seconds())
        ledger = Ledger(chart, item_id)
        ledger.append(
            protocol if assignment.protocol_id == protocol.pk else assignment.protocol,
            comment,
            ledger.values_for(answer, fields or {}),
            kind=Verdict.Kind.READ,
            assignment_id=assignment.pk,
            user_id=user.pk,
            answer=answer,
            replaces_id=ledger.superseded,
            predates=assignment.predates,
            second_read=second_read_for(protocol, ledger.place, answer, user),
            revealed_arm=revealed_arm,
            seconds=None if seconds is None else min(seconds, held_for),
        )
        stored = True
    else:
        stored = Verdict.objects.filter(assignment=assignment, answer=answer).exists()
    return stored, take_turn(protocol, user)


def _mark_answered(assignment: Assignment, was: str) -> int:
    unchanged = {"id": assignment.pk, "state": was}
    return update_where(Assignment, unchanged, state=Assignment.State.ANSWERED)


def _may_answer_late(assignment: Assignment, protocol: Protocol) -> bool:
    protocol.outcome.study.check_unlocked()
    item = assignment.item
    if item.chart.patient.erased:  # a comment might quote their note
        return False
    same = (
        Q(item__chart=item.chart_id, item__copy_key=item.copy_key)
        if item.copy_key
        else Q(item=item)
    )
    later = Assignment.objects.filter(same, issued_at__gte=assignment.issued_at)
    return not later.exclude(pk=assignment.pk).exists()


def correctable(protocol: Protocol, user: User) -> QuerySet[Verdict]:
    """The user's own verdicts that still stand and still count, newest first."""
    return (
        Verdict.objects.filter(
            outcome=protocol.outcome_id,
            user=user,
            kind=Verdict.Kind.READ,
            replaced_by=None,
            item__flagged=True,
            protocol__version__gte=protocol.counts_from,
        )
        .exclude(item__verdict__kind=Verdict.Kind.ADJUDICATION)
        .order_by("-id")
    )


@transaction.atomic
def undo_verdict(*, assignment: Assignment, protocol: Protocol) -> Turn:
    """Withdraws the verdict, and gives its passage back to the same person to answer again."""
    user, item_id = assignment.user, assignment.item_id
    lock_user(user)
    lease = leases_in(protocol.outcome).filter(user=user)
    charts = lock_charts(protocol, [item_id, *lease.values_list("item", flat=True)])
    protocol.outcome.study.check_unlocked()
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
    Ledger(chart, item_id).append(
        protocol, kind=Verdict.Kind.UNDO, user_id=user.pk, replaces=assignment.verdict
    )
    return Turn("assigned", issue(chart, item_id, user))
