"""How well the readers agree, and what in their work deserves a look."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from django.db.models import Count, Q, Sum
from django.utils import timezone

from abstraction.hours import standing_reads
from abstraction.models import Protocol, TimeEntry, Verdict
from analysis.stats.estimate import Estimate
from studies.wording import count

# Lee et al. found that abstractors tire after three hours a day.
LONG_DAY_HOURS, RECENT_DAYS = 3, 14
FAST_SECONDS, FAST_SHARE, FEWEST_FAST = 1.0, 0.1, 5
LATEST_PAIRS, FEWEST_PAIRS, DRIFT_ALPHA = 50, 20, 0.05


class Pair(NamedTuple):
    """Two people's answers to one passage of the random share."""

    day: date
    names: tuple[str, str]
    answers: tuple[str, str]

    @property
    def agrees(self) -> bool:
        return self.answers[0] == self.answers[1]


class Agreement(NamedTuple):
    name: str
    pairs: int
    raw: Estimate
    cohen: Estimate
    fleiss: Estimate
    krippendorff: Estimate


def agreement_of(name: str, pairs: Sequence[Pair]) -> Agreement:
    from analysis.stats import agreement  # slow to load

    both = [pair.answers for pair in pairs]
    return Agreement(
        name,
        len(pairs),
        agreement.raw_agreement(both),
        agreement.cohen_kappa([first for first, _ in both], [second for _, second in both]),
        agreement.fleiss_kappa(both),
        agreement.krippendorff_alpha(both),
    )


class Checks:
    def __init__(self, protocol: Protocol) -> None:
        self.protocol, self.outcome = protocol, protocol.outcome

    @cached_property
    def pairs(self) -> list[Pair]:
        """In order of time, each with its first reader first. Confirmations are no random share."""
        reads = standing_reads(self.outcome).filter(
            protocol__version__gte=self.protocol.counts_from
        )
        # A passage and its copies share one place.
        drawn = reads.filter(second_read=Verdict.SecondRead.RANDOM).values("item__place")
        rows = reads.filter(item__place__in=drawn).exclude(replaced_by__kind=Verdict.Kind.READ)
        compared = [field.key for field in self.protocol.asked if field.kind != "text"]
        first: dict[object, tuple[str, str, list[object]]] = {}
        pairs, zone = {}, timezone.get_current_timezone()
        for chart, key, item, name, answer, values, at, reason in rows.order_by("id").values_list(
            *("item__chart", "item__copy_key", "item", "user__username", "answer"),
            *("details__values", "at", "second_read"),
        ):
            passage, entered = (chart, key or item), list(map((values or {}).get, compared))
            if passage not in first and reason == Verdict.SecondRead.RANDOM:
                first[passage] = name, answer, entered
            elif passage in first and name != first[passage][0] and passage not in pairs:
                other, said, theirs = first[passage]
                own = "other values" if answer == said and entered != theirs else answer
                pairs[passage] = Pair(at.astimezone(zone).date(), (other, name), (said, own))
        return list(pairs.values())

    @cached_property
    def overall(self) -> Agreement:
        return agreement_of("Everyone", self.pairs)

    @property
    def by_pair(self) -> list[Agreement]:
        groups = defaultdict(list)
        for pair in self.pairs:
            turned = pair._replace(answers=(pair.answers[1], pair.answers[0]))
            groups[" and ".join(sorted(pair.names))].append(
                pair if pair.names[0] < pair.names[1] else turned
            )
        return [agreement_of(*each) for each in sorted(groups.items())]

    @cached_property
    def over_time(self) -> list[Agreement]:
        """In up to eight equal stretches."""
        parts = max(1, min(8, len(self.pairs) // FEWEST_PAIRS))
        ends = [round(n * len(self.pairs) / parts) for n in range(parts + 1)]
        stretches = filter(None, (self.pairs[a:b] for a, b in pairwise(ends)))
        return [agreement_of(f"{s[0].day:%d %b} to {s[-1].day:%d %b}", s) for s in stretches]

    @cached_property
    def warnings(self) -> list[tuple[str, str]]:
        return [*self._drift(), *self._fast(), *self._long_days()]

    def _drift(self) -> list[tuple[str, str]]:
        """From second reads, since the share of yes falls in any review as it goes on."""
        latest = min(LATEST_PAIRS, len(self.pairs) // 2)
        if latest < FEWEST_PAIRS:
            return []
        from scipy.stats import fisher_exact  # slow to load

        parts = self.pairs[-latest:], self.pairs[:-latest]
        table = [[sum(p.agrees == same for p in part) for same in (True, False)] for part in parts]
        if fisher_exact(table, alternative="less").pvalue >= DRIFT_ALPHA:
            return []
        now, before = (row[0] / sum(row) for row in table)
        return [
            (
                "Drift",
                f"readers agreed on {now:.0%} of the latest {latest} passages read twice, "
                f"and on {before:.0%} before.",
            )
        ]

    def _fast(self) -> list[tuple[str, str]]:
        timed = standing_reads(self.outcome).filter(seconds__isnull=False)
        rows = timed.values_list("user__username").annotate(
            fast=Count("id", filter=Q(seconds__lt=FAST_SECONDS)), given=Count("id")
        )
        return [
            ("Very fast", f"{name} gave {fast:,} of {given:,} verdicts in under a second.")
            for name, fast, given in rows.order_by("user__username")
            if fast >= max(FEWEST_FAST, FAST_SHARE * given)
        ]

    def _long_days(self) -> list[tuple[str, str]]:
        recent = TimeEntry.objects.filter(
            outcome__study=self.outcome.study_id,
            day__gt=timezone.localdate() - timedelta(RECENT_DAYS),
        )
        days = recent.values_list("user__username", "day").annotate(total=Sum("seconds"))
        long = Counter(name for name, _, total in days if total > LONG_DAY_HOURS * 3600)
        return [
            (
                "Long days",
                f"{name} read for over {LONG_DAY_HOURS} hours "
                f"on {count(n, 'day')} of the last {RECENT_DAYS}.",
            )
            for name, n in sorted(long.items())
        ]
