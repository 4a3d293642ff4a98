"""Abstractors' categories for whole patients, and their consensus."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from abstraction.models import ChartLease
from screening.phenotype import Phenotype
from studies.locks import locked
from studies.models import Outcome, PatientVerdict, Sample, SampledPatient, User
from studies.refusal import Refusal

# Two onset dates further apart than this are a disagreement.
SAME_ONSET_DAYS = 31


class Opinion(NamedTuple):
    category: str
    onset: date | None


@dataclass
class Review:
    member: SampledPatient
    readers: int
    # By user, in the order in which they first answered.
    opinions: dict[int, Opinion] = field(default_factory=dict)
    decision: Opinion | None = None

    @property
    def differs(self) -> bool:
        onsets = [each.onset for each in self.opinions.values() if each.onset]
        is_apart = bool(onsets) and (max(onsets) - min(onsets)).days > SAME_ONSET_DAYS
        return is_apart or len({each.category for each in self.opinions.values()}) > 1

    @property
    def is_disputed(self) -> bool:
        return self.differs and self.decision is None

    @property
    def settled(self) -> Opinion | None:
        """Where the readers agree, it has the earlier of their dates."""
        if self.decision or self.differs or len(self.opinions) < self.readers:
            return self.decision
        return min(self.opinions.values(), key=lambda each: each.onset or date.max)

    def awaits(self, user: User, *, decides: bool) -> bool:
        if decides:
            return self.is_disputed
        return not (self.settled or self.differs or user.pk in self.opinions)


def reviews_of(sample: Sample, members: Sequence[SampledPatient] | None = None) -> list[Review]:
    """A verdict in a category that the outcome no longer has does not count."""
    drawn = members or sample.members.filter(patient__enrolled=True).select_related("patient")
    reviews = {each.patient_id: Review(each, sample.readers) for each in drawn}
    given = sample.outcome.patient_verdicts.filter(
        patient__sampled__sample=sample,
        category__in=Phenotype(**sample.outcome.phenotype).categories,
    )
    for each in given.order_by("id"):
        if review := reviews.get(each.patient_id):
            if each.decides:
                review.decision = Opinion(each.category, each.onset_date)
            else:
                review.opinions[each.user_id] = Opinion(each.category, each.onset_date)
    return list(reviews.values())


@transaction.atomic
def label_patient(*, lease: ChartLease, category: str, onset: str) -> None:
    """Only a case has an onset date. Repeating a label stores nothing."""
    outcome = locked(Outcome.objects.filter(pk=lease.outcome_id)).get()
    outcome.study.check_unlocked()
    phenotype, day = Phenotype(**outcome.phenotype), None
    if not ChartLease.objects.filter(pk=lease.pk).update(seen_at=timezone.now()):
        raise Refusal("Not saved: this chart is no longer yours to read.")
    if category not in phenotype.categories:
        raise Refusal("Choose a category.")
    if category in phenotype.cases and onset.strip():
        with suppress(ValueError):
            day = date.fromisoformat(onset.strip())
        latest = lease.patient.notes.published().order_by("date").last()
        if day is None or day.year < 1850 or (latest and day > latest.date):
            raise Refusal("Write the onset like 2021-06-30. It cannot be after the last note.")
    whose = {"patient": lease.patient, "user": lease.user, "decides": lease.decides}
    earlier = outcome.patient_verdicts.filter(**whose).order_by("id").last()
    if earlier is None or (earlier.category, earlier.onset_date) != (category, day):
        PatientVerdict.objects.create(outcome=outcome, category=category, onset_date=day, **whose)
