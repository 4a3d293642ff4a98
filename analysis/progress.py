"""The figures on a coordinator's dashboard. None of them is split by arm."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

from django.db.models import Count, Max, Q, Sum
from django.db.models.functions import Mod
from django.utils import timezone

from abstraction.basis import Basis, status_of
from abstraction.hours import READS_FOR_A_PACE, seconds_per_passage, standing_reads
from abstraction.leases import leases_in
from abstraction.models import Activity, Assignment, Item, Protocol, Verdict
from abstraction.results import outcome_table
from abstraction.second_reads import abstractors, share_read_twice
from abstraction.settling import rule_of
from abstraction.stopping import Passage
from analysis.checking import Checks
from analysis.forecast import reads_left

PACE_DAYS = 14
# A study with more flagged passages is forecast from a share of its patients.
_FORECAST_WHOLE, _FORECAST_SHARE = 25_000, 12_500


class Person(NamedTuple):
    name: str
    reads: int
    unsure: int
    hours: float
    seconds_per_passage: float | None
    last_day: date | None


@dataclass
class Progress:
    protocol: Protocol
    verdicts_for_a_forecast = READS_FOR_A_PACE

    def __post_init__(self) -> None:
        self.outcome = self.protocol.outcome
        self.study = self.outcome.study
        self.checks = Checks(self.protocol)
        self.rows = outcome_table(self.outcome)
        self.statuses = Counter(event=0, no_event=0, excluded=0, incomplete=0)
        self._bases = Counter(row.result.basis for row in self.rows)
        for basis, patients in self._bases.items():
            self.statuses[status_of(basis)] += patients
        self.resolved = len(self.rows) - self.statuses["incomplete"]
        names = ("notes", "passages", "flagged", "copies", "read", "to_read", "to_check", "unsure")
        sums = self.protocol.charts.aggregate(*(Sum(name) for name in names))
        self.totals = {name: sums[f"{name}__sum"] or 0 for name in names}
        settled = sum(self.totals[name] for name in ("copies", "read", "to_read"))
        self.totals["closed"] = self.totals["flagged"] - settled

    @property
    def funnel(self) -> list[tuple[str, int, int]]:
        """Label, number, and the number that it is a part of."""
        n = self.totals
        return [
            ("Flagged", n["flagged"], n["flagged"]),
            ("Read", n["read"], n["flagged"]),
            ("Copies", n["copies"], n["flagged"]),
            ("Closed unread", n["closed"], n["flagged"]),
            ("Still open", n["to_read"], n["flagged"]),
        ]

    @cached_property
    def held_up(self) -> list[tuple[Basis, int]]:
        """Incomplete patients whom reading alone will not resolve."""
        return [
            (Basis(basis), n)
            for basis, n in self._bases.most_common()
            if status_of(basis) == "incomplete" and basis not in (Basis.UNREAD, Basis.SECOND_READ)
        ]

    @cached_property
    def people(self) -> list[Person]:
        given = (
            standing_reads(self.outcome)
            .values_list("user__username")
            .annotate(n=Count("id"), unsure=Count("id", filter=Q(answer="unsure")))
        )
        counts = {name: (n, unsure) for name, n, unsure in given}
        timed = self.outcome.time.values_list("user__username").annotate(
            total=Sum("seconds"),
            reading=Sum("seconds", filter=Q(activity=Activity.REVIEW), default=0),
            last=Max("day"),
        )
        times = {row[0]: row[1:] for row in timed}
        people = []
        for name in sorted(counts.keys() | times.keys()):
            n, unsure = counts.get(name, (0, 0))
            total, reading, last = times.get(name, (0, 0, None))
            pace = reading / n if n and reading else None
            people.append(Person(name, n, unsure, total / 3600, pace, last))
        return people

    @property
    def hours(self) -> float:
        return sum(person.hours for person in self.people)

    @cached_property
    def seconds_per_passage(self) -> float | None:
        return seconds_per_passage(self.outcome)

    @cached_property
    def reads_left(self) -> int | None:
        """None until there are verdicts enough to learn from."""
        if not self.totals["to_read"]:
            return int(self.totals["to_check"])
        if self.totals["read"] < self.verdicts_for_a_forecast:
            return None
        flagged = self.totals["flagged"]
        one_in = math.ceil(flagged / _FORECAST_SHARE) if flagged > _FORECAST_WHOLE else 1
        sampled = self.protocol.charts.alias(lot=Mod("id", one_in)).filter(lot=0)
        charts = defaultdict(list)
        items = Item.objects.filter(chart__in=sampled, flagged=True, is_copy=False)
        for row in items.order_by("place").values_list("chart", *Passage._fields):
            charts[row[0]].append(Passage._make(row[1:]))
        unread = sampled.aggregate(n=Sum("to_read", default=0))["n"]
        rule = rule_of(self.protocol, None, None)
        share = min(1, reads_left(rule, list(charts.values())) / unread) if unread else 1
        first_reads = share * self.totals["to_read"]
        return math.ceil(
            first_reads * (1 + share_read_twice(self.protocol)) + self.totals["to_check"]
        )

    @property
    def hours_left(self) -> float | None:
        if self.reads_left is None or self.seconds_per_passage is None:
            return None
        return self.reads_left * self.seconds_per_passage / 3600

    @cached_property
    def hours_per_day(self) -> float | None:
        """Over recent calendar days, rest days included."""
        today, entries = timezone.localdate(), self.outcome.time.filter(activity=Activity.REVIEW)
        days = dict(entries.values_list("day").annotate(total=Sum("seconds")))
        first = max(min(days, default=today), today - timedelta(PACE_DAYS - 1))
        seconds = sum(total for day, total in days.items() if day >= first)
        return seconds / 3600 / ((today - first).days + 1) if seconds and first <= today else None

    @property
    def finish_date(self) -> date | None:
        if not self.hours_left or not self.hours_per_day:
            return None
        days = math.ceil(self.hours_left / self.hours_per_day)
        return timezone.localdate() + timedelta(days) if days < 3650 else None

    @cached_property
    def hours_by_hand(self) -> float:
        """For the patients resolved so far."""
        words = sum(row.words_by_hand for row in self.rows if row.resolved_at)
        return words / self.study.words_per_minute / 60

    @property
    def hours_saved(self) -> float:
        return self.hours_by_hand - self.hours

    @property
    def lacks_second_readers(self) -> bool:
        wanted = self.protocol.double_review or self.protocol.confirm_events
        return bool(wanted) and abstractors(self.study).count() < 2

    @cached_property
    def stalled(self) -> list[Assignment]:
        cutoff = timezone.now() - timedelta(minutes=self.study.idle_minutes)
        return list(leases_in(self.outcome).filter(seen_at__lt=cutoff).select_related("user"))

    @cached_property
    def revealed_arm(self) -> int:
        flags = Verdict.objects.filter(outcome=self.outcome, revealed_arm=True)
        return flags.values("item").distinct().count()
