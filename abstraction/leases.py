"""Handing passages to abstractors, and taking them back."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from abstraction.charts import lock_user, refresh, rows_of
from abstraction.filling import out_of_date
from abstraction.models import Assignment, Chart, Protocol
from abstraction.second_reads import abstractors, waive_second_reads
from studies import audit
from studies.locks import locked
from studies.models import Job, Outcome, Study, User
from studies.prepared import prepared

HELD, RELEASED = Assignment.State.HELD, Assignment.State.RELEASED


class Turn(NamedTuple):
    state: str
    assignment: Assignment | None = None


def leases_in(outcome: Outcome) -> QuerySet[Assignment]:
    return Assignment.objects.filter(outcome=outcome, state=HELD)


@prepared
def _own_or_expired(outcome: int, user: int, cutoff: datetime) -> QuerySet[Assignment]:
    return Assignment.objects.filter(
        Q(user=user) | Q(seen_at__lt=cutoff), outcome=outcome, state=HELD
    )


@prepared
def _next_first_read(protocol: int) -> QuerySet[Chart]:
    charts = Chart.objects.filter(protocol=protocol, rank__isnull=False)
    return locked(charts.order_by("rank"), skip_locked=True)[:1]


@prepared
def _next_second_read(protocol: int, user: int) -> QuerySet[Chart]:
    charts = Chart.objects.filter(protocol=protocol, first_reader__isnull=False)
    return locked(charts.exclude(first_reader=user), skip_locked=True)[:1]


@transaction.atomic
def next_turn(*, protocol: Protocol, by: User) -> Turn:
    lock_user(by)
    return take_turn(protocol, by)


def take_turn(protocol: Protocol, user: User) -> Turn:
    """The user's assignment, new if need be. Call in a transaction, with the user locked."""
    outcome, now = protocol.outcome, timezone.now()
    cutoff = now - timedelta(minutes=outcome.study.lease_minutes)
    leases = _own_or_expired(outcome.pk, user.pk, cutoff)
    for lease in leases:
        if lease.user_id == user.pk and leases_in(outcome).filter(pk=lease.pk).update(seen_at=now):
            audit.log_view(outcome.study, "review", [lease.item.note_id], by=user)
            return Turn("assigned", lease)
    _release(leases, seen_before=cutoff)

    # The places of second reads in the shuffle have passed, so they go first.
    seconds = _next_second_read(protocol.pk, user.pk) if protocol.second_reads else []
    for chart in seconds or _next_first_read(protocol.pk):
        chart.protocol = protocol
        item_id = chart.second_item_id if seconds else chart.next_item_id
        assert item_id is not None
        return Turn("assigned", issue(chart, item_id, user))
    is_alone = protocol.second_reads and not abstractors(outcome.study).exclude(user=user).exists()
    if is_alone and waive_second_reads(protocol=protocol, by=user, own_only=True):
        return take_turn(protocol, user)
    more_to_come = (
        outcome.charts.filter(Q(to_read__gt=0) | Q(to_check__gt=0)).exists()
        or outcome.study.jobs.filter(state__in=Job.ACTIVE).exists()
        or out_of_date(protocol).exists()
    )
    return Turn("waiting" if more_to_come else "done")


def issue(chart: Chart, item_id: int, user: User) -> Assignment:
    now, rows = timezone.now(), rows_of([chart])[chart.pk]
    own = [row for row in rows if row.passage.id == item_id]
    audit.log_view(chart.protocol.outcome.study, "review", [row.note_id for row in own], by=user)
    assignment = Assignment.objects.create(
        item_id=item_id,
        outcome_id=chart.outcome_id,
        protocol_id=chart.protocol_id,
        user_id=user.pk,
        predates=any(row.predates for row in own),
        issued_at=now,
        seen_at=now,
    )
    refresh(
        chart, [row._replace(is_held=True) if row.passage.id == item_id else row for row in rows]
    )
    return assignment


def _release(leases: Iterable[Assignment], *, seen_before: datetime) -> None:
    """Skips a chart that is being changed: whoever asks next will release it."""
    for lease in leases:
        for chart in locked(Chart.objects.filter(items=lease.item_id), skip_locked=True):
            still_idle = Assignment.objects.filter(pk=lease.pk, state=HELD, seen_at__lt=seen_before)
            if still_idle.update(state=RELEASED):
                refresh(chart)


def release_every_lease(study: Study) -> None:
    """Call with the study's charts locked. An answer may still come late, as after any lease."""
    held = Assignment.objects.filter(outcome__study=study, state=HELD)
    _release(held, seen_before=timezone.now() + timedelta(days=1))


def keep_alive(*, outcome: Outcome, by: User) -> None:
    leases_in(outcome).filter(user=by).update(seen_at=timezone.now())


@transaction.atomic
def release_lease(*, outcome: Outcome, holder: User, by: User | None) -> None:
    """Puts a stalled passage back in the queue without waiting for its lease to run out."""
    _release(leases_in(outcome).filter(user=holder), seen_before=timezone.now())
    audit.log(outcome.study, "lease.released", by=by, outcome=outcome.key, member=holder.username)


def release_all_held_by(*, study: Study, holder: User, by: User | None) -> None:
    """Passages and whole charts. Call in a transaction."""
    lock_user(holder)
    for outcome in study.outcomes.all():
        if held := leases_in(outcome).filter(user=holder):
            # Releasing would skip a chart that someone else has locked, so wait for it.
            list(locked(Chart.objects.filter(items__in=held.values("item"))))
            release_lease(outcome=outcome, holder=holder, by=by)
        outcome.chart_leases.filter(user=holder).delete()
