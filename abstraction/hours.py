"""Logging the time that people spend reading. The browser reports it, and the server bounds it."""

from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import F, Max, QuerySet, Sum
from django.utils import timezone

from abstraction.charts import lock_user
from abstraction.models import Activity, Sitting, TimeEntry, Verdict
from studies.models import Outcome, User
from studies.refusal import Refusal

READS_FOR_A_PACE = 30
# Lee et al. took 34.3 hours for 7,494 passages.
ASSUMED_SECONDS = 16.5
# Reports arrive a little late, each by a different amount.
_SLACK = timedelta(seconds=2)
# A page reports every ten seconds, so more than this is only possible while it is offline.
_LONGEST_SILENCE = timedelta(minutes=5)


@transaction.atomic
def report_time(
    *, outcome: Outcome, activity: str, sitting_id: UUID, seconds: float, by: User
) -> bool:
    """Takes a page's running total, so a repeat adds nothing. Says whether the total grew.

    No stretch of the clock counts twice for one person, whatever their tabs and studies.
    """
    lock_user(by)
    now = timezone.now()
    sitting, _ = Sitting.objects.get_or_create(
        id=sitting_id, defaults={"user": by, "reported_at": now}
    )
    if sitting.user_id != by.pk:
        raise Refusal("Someone else signed in on this browser. Reload the page.")
    if seconds <= sitting.reported_seconds:
        return False
    claimed = min(
        timedelta(seconds=seconds - sitting.reported_seconds),
        timedelta(minutes=outcome.study.idle_minutes) + _LONGEST_SILENCE,
    )
    counted_until = by.sittings.aggregate(until=Max("counted_until"))["until"]
    bounds = [now - claimed - _SLACK, sitting.reported_at - _SLACK, counted_until]
    start = max(filter(None, bounds))
    credit = max(timedelta(), min(claimed, now - start))
    sitting.reported_seconds, sitting.reported_at = seconds, now
    sitting.counted_until = start + credit
    sitting.save()
    entry, _ = outcome.time.get_or_create(user=by, activity=activity, day=timezone.localdate(now))
    TimeEntry.objects.filter(pk=entry.pk).update(seconds=F("seconds") + credit.total_seconds())
    return True


def seconds_per_passage(outcome: Outcome) -> float | None:
    """The pace of those who read in a browser, once they have read enough to tell."""
    entries = outcome.time.filter(activity=Activity.REVIEW, seconds__gt=0)
    reads = standing_reads(outcome).filter(user__in=entries.values("user")).count()
    seconds: float = entries.aggregate(total=Sum("seconds", default=0))["total"]
    return seconds / reads if reads >= READS_FOR_A_PACE else None


def standing_reads(outcome: Outcome) -> QuerySet[Verdict]:
    """A corrected passage counts once."""
    reads = Verdict.objects.filter(outcome=outcome, kind=Verdict.Kind.READ)
    return reads.exclude(replaced_by__kind=Verdict.Kind.UNDO)


def own_work(outcome: Outcome, user: User) -> dict[str, float]:
    midnight = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)
    reads = standing_reads(outcome).filter(user=user)
    time = outcome.time.filter(user=user)
    today = time.filter(day=midnight.date())
    return {
        "read_today": reads.filter(at__gte=midnight).count(),
        "read_in_all": reads.count(),
        "seconds_today": today.aggregate(total=Sum("seconds", default=0))["total"],
        "seconds_in_all": time.aggregate(total=Sum("seconds", default=0))["total"],
    }
