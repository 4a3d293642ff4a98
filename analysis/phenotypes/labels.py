"""What imports and abstractors say of whole patients."""

from datetime import date
from typing import NamedTuple

from abstraction.patient_labels import Review, reviews_of
from screening.phenotype import Phenotype
from studies.models import Outcome, Sample


class PatientLabel(NamedTuple):
    is_case: bool
    onset: date | None


def reviews_for(outcome: Outcome, purpose: str) -> list[Review]:
    return [each for s in outcome.samples.filter(purpose=purpose) for each in reviews_of(s)]


def patient_labels(outcome: Outcome) -> dict[int, PatientLabel]:
    """To learn from and to check by. A sample that confirms the cases is kept apart."""
    imported = outcome.labels.filter(source__published=True, note=None, patient__enrolled=True)
    imported = imported.exclude(
        patient__sampled__sample__in=outcome.samples.filter(purpose=Sample.Purpose.CONFIRMATION)
    )
    labels = {
        pk: PatientLabel(value, onset)
        for pk, value, onset in imported.values_list("patient", "value", "onset_date")
    }
    it = Phenotype(**outcome.phenotype)
    for review in reviews_for(outcome, Sample.Purpose.LABELS):
        pk, found = review.member.patient_id, review.settled
        if found and found.category in it.left_out:
            labels.pop(pk, None)
        elif found:
            labels[pk] = PatientLabel(found.category in it.cases, found.onset)
    return labels


def not_cleared(outcome: Outcome) -> list[int]:
    """Those whom a label, or any reader who was not overruled, keeps from being a control."""
    it = Phenotype(**outcome.phenotype)
    return [pk for pk, label in patient_labels(outcome).items() if label.is_case] + [
        review.member.patient_id
        for purpose in Sample.OF_PATIENTS
        for review in reviews_for(outcome, purpose)
        for each in ([review.settled] if review.settled else review.opinions.values())
        if each.category in (*it.cases, *it.left_out)
    ]
