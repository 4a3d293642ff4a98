"""The yield and the accuracy of quality measures, each alone and all together."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from django.db.models import Count, Q, Sum
from scipy.stats import chi2_contingency

from abstraction.models import Activity, Item, Protocol
from abstraction.results import outcome_table
from abstraction.sampling import truth_of
from abstraction.stopping import FINDINGS
from analysis.scored_sample import LEVELS
from analysis.stats.accuracy import Accuracy, Units, at_threshold
from analysis.stats.design import Design
from analysis.stats.estimate import Estimate
from analysis.stats.proportions import Test, wilson
from analysis.validation import Validation, validate
from studies.models import Import, Sample, Study
from studies.refusal import Refusal

LEVEL_NAMES = dict(zip(LEVELS, ("Mention", "Document", "Member"), strict=True))
_READ = Q(answer__in=[*FINDINGS, "no"])
_ACCEPTED = Q(answer__in=FINDINGS)


class Batch(NamedTuple):
    """One import of notes."""

    name: str
    notes: int
    flagged: int
    read: int
    accepted: int

    @property
    def acceptance(self) -> Estimate:
        return wilson(self.accepted, self.read)


@dataclass
class Yield:
    name: str
    statuses: Counter[str]
    hours: float
    # The hours that its closures would have taken without NLP, if that is known.
    manual_hours: float | None
    batches: list[Batch]
    validations: list[Validation] = field(default_factory=list)
    baseline: str = ""

    @property
    def closures(self) -> int:
        return self.statuses["event"] + self.statuses["excluded"]

    @property
    def hits_per_hour(self) -> float | None:
        return self.closures / self.hours if self.hours else None

    @property
    def speed_up(self) -> float | None:
        return self.manual_hours / self.hours if self.hours and self.manual_hours else None

    @property
    def acceptance(self) -> Estimate:
        return wilson(sum(b.accepted for b in self.batches), sum(b.read for b in self.batches))

    @property
    def drift(self) -> Test | None:
        """Whether the share accepted differs between batches."""
        table = np.array([[b.accepted, b.read - b.accepted] for b in self.batches if b.read])
        if len(table) < 2 or not table.sum(axis=0).all():
            return None
        return Test(*map(float, chi2_contingency(table, correction=False)[:2]))

    @property
    def accuracy(self) -> dict[str, Accuracy]:
        """Of the flags, against whole-chart reading. Measures are pooled, each at its threshold."""
        found = self.validations
        levels = [name for name in LEVELS if found and all(name in each.units for each in found)]
        if not levels:
            return {}
        firsts = np.cumsum([0, *(len(each.design.weights) for each in found)])
        design = Design(
            np.concatenate(
                [each.design.stratum + first for each, first in zip(found, firsts, strict=False)]
            ),
            np.concatenate([each.design.weights for each in found]),
        )

        def pooled(level: str) -> Units:
            parts = [(v.units[level], v.threshold, n) for v, n in zip(found, firsts, strict=False)]
            return Units(
                np.concatenate([units.patient + first for units, _, first in parts]),
                np.concatenate([units.label for units, *_ in parts]),
                np.concatenate([units.score >= least for units, least, _ in parts]).astype(float),
            )

        return {LEVEL_NAMES[level]: at_threshold(design, pooled(level), 1) for level in levels}


def _hours(protocol: Protocol, activities: Sequence[str]) -> float:
    entries = protocol.outcome.time.filter(activity__in=activities)
    return float(entries.aggregate(total=Sum("seconds", default=0))["total"]) / 3600


def _timed_rate(protocol: Protocol) -> float | None:
    """Members found to have evidence in an hour of reading the validation samples whole."""
    hours, found = _hours(protocol, [Activity.VALIDATION]), set[int]()
    for sample in protocol.outcome.samples.filter(purpose=Sample.Purpose.VALIDATION):
        read = (
            c for c in truth_of(sample, protocol) if any(n.value and n.readings for n in c.notes)
        )
        found.update(chart.member.patient_id for chart in read)
    return len(found) / hours if hours and found else None


def _batches(protocol: Protocol) -> list[Batch]:
    items = Item.objects.filter(chart__protocol=protocol, flagged=True, is_copy=False)
    rows = items.values_list("note__source").annotate(
        flagged_passages=Count("id"),
        read=Count("id", filter=_READ),
        taken=Count("id", filter=_ACCEPTED),
    )
    found = {row[0]: row[1:] for row in rows}
    sources = protocol.outcome.study.imports.filter(kind=Import.Kind.NOTES, published=True)
    return [
        Batch(
            f"{s.file_name}, {s.created_at:%d %b %Y}", s.counts["new"], *found.get(s.pk, (0, 0, 0))
        )
        for s in sources.order_by("id")
    ]


def _yield_of(protocol: Protocol) -> Yield:
    outcome = protocol.outcome
    statuses = Counter(event=0, excluded=0, no_event=0, incomplete=0)
    statuses.update(row.result.status for row in outcome_table(outcome))
    hours = _hours(protocol, [Activity.REVIEW, Activity.ADJUDICATION])
    found = Yield(outcome.name, statuses, hours, None, _batches(protocol))
    if rate := outcome.manual_hits_per_hour or _timed_rate(protocol):
        found.manual_hours = found.closures / rate
        source = "stated" if outcome.manual_hits_per_hour else "timed"
        found.baseline = f"{rate:.3g} an hour, {source}"
    with suppress(Refusal):
        found.validations = [validate(outcome, protocol.run, protocol)]
    return found


def measure_yields(study: Study) -> list[Yield]:
    """For each measure whose review is open, and last for all of them."""
    protocols = Protocol.objects.filter(outcome__study=study, current=True, measure=True)
    each = [_yield_of(protocol) for protocol in protocols.order_by("outcome")]
    if len(each) < 2:
        return each
    statuses: Counter[str] = Counter()
    for one in each:
        statuses.update(one.statuses)
    manual = [one.manual_hours for one in each]
    batches = [
        Batch(same[0].name, same[0].notes, *map(sum, zip(*(b[2:] for b in same), strict=True)))
        for same in zip(*(one.batches for one in each), strict=True)
    ]
    validations = [v for one in each for v in one.validations]
    together = Yield(
        "All measures",
        statuses,
        sum(one.hours for one in each),
        None if None in manual else sum(filter(None, manual)),
        batches,
        validations if all(one.validations for one in each) else [],
    )
    return [*each, together]
