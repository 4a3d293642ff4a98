"""Drawing patients for whole-chart reading."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from django.db import transaction
from django.db.models import OuterRef

from abstraction.basis import IN_REVIEW, Basis
from abstraction.models import Protocol
from abstraction.results import outcome_table
from screening.cohort import counted_notes
from screening.models import TrainedModel
from screening.runs import finished_run
from studies import audit
from studies.locks import locked
from studies.models import (
    Choices,
    FeatureRow,
    Import,
    Job,
    Note,
    Outcome,
    Patient,
    Reading,
    RosterChange,
    Sample,
    SampledPatient,
    User,
)
from studies.query_plans import none_of
from studies.refusal import Refusal
from studies.strata import chosen_groups
from studies.truth import ChartTruth, Restarts, charts_of
from studies.wording import count

Purpose = Sample.Purpose
BY_SCORE = "score"
EVERYONE = "All patients"
MOST_PATIENTS, MOST_STRATA = 10_000, 30


class Stratum(NamedTuple):
    name: str
    patients: list[int]


def choices_for(sample: Sample) -> Choices:
    """An audit checks the review as it was opened. The others serve the next version."""
    frozen = Protocol.of(sample.outcome) if sample.purpose == Purpose.AUDIT else None
    return frozen or sample.outcome


def restarts_for(sample: Sample) -> Restarts:
    versions = sample.outcome.protocols.order_by("version")
    pairs = pairwise(versions.values_list("opened_at", "codebook", "counts_from"))
    return Restarts(sample, [later[0] for earlier, later in pairs if later[1:] != earlier[1:]])


def truth_of(
    sample: Sample, choices: Choices | None = None, members: Sequence[SampledPatient] | None = None
) -> list[ChartTruth]:
    """The sample's charts, with the readings and labels that count for it."""
    return charts_of(sample, choices or choices_for(sample), members, restarts_for(sample))


def stratum_sizes(sample: Sample) -> list[int]:
    """Of those who could have been drawn, and are still in the cohort."""
    cohort = set(sample.outcome.study.patients.filter(enrolled=True).values_list("id", flat=True))
    return [len(cohort.intersection(each["patients"])) for each in sample.strata]


def _drawn_for(outcome: Outcome, purpose: str) -> set[int]:
    members = SampledPatient.objects.filter(sample__outcome=outcome, sample__purpose=purpose)
    return set(members.values_list("patient", flat=True))


def _trained_on(outcome: Outcome) -> set[int]:
    taught = TrainedModel.patients.through.objects.filter(trainedmodel__outcome=outcome)
    return _drawn_for(outcome, Purpose.TRAINING) | set(taught.values_list("patient", flat=True))


def _pool(outcome: Outcome, purpose: str) -> set[int]:
    if purpose == Purpose.AUDIT:
        rows = outcome_table(outcome)
        unfinished = (Basis.NOT_OPENED, Basis.OUT_OF_DATE, *IN_REVIEW)
        if left := sum(row.result.basis in unfinished for row in rows):
            raise Refusal(f"An audit follows the review, which has {count(left, 'patient')} to go.")
        return {row.patient for row in rows if row.result.status == "no_event"}
    cohort = outcome.study.patients.filter(enrolled=True)
    if outcome.has_window:
        cohort = cohort.exclude(index_date=None)
    taken = _drawn_for(outcome, Purpose.VALIDATION)
    taken |= _drawn_for(outcome, purpose) if purpose == Purpose.TRAINING else _trained_on(outcome)
    return set(cohort.values_list("id", flat=True)) - taken


def joined_since(sample: Sample) -> set[int]:
    """Patients whom a sample does not stand for, as they were not in the cohort at its draw."""
    study = sample.outcome.study
    joined, imports = study.patients.filter(enrolled=True), study.imports.filter(published=True)
    earlier = imports.filter(created_at__lte=sample.created_at)
    if earlier.filter(kind=Import.Kind.ROSTER).exists():
        later = imports.filter(created_at__gt=sample.created_at)
        added = RosterChange.objects.filter(source__in=later, before__enrolled=False)
        joined = joined.filter(id__in=added.values("patient"))
    else:  # with no roster, a patient comes with their data
        for model in (Note, FeatureRow):
            own = model._default_manager.filter(patient=OuterRef("pk"), source__in=earlier)
            joined = joined.filter(none_of(own))
    return set(joined.values_list("id", flat=True))


def _score_bands(outcome: Outcome, purpose: str) -> Mapping[int, str]:
    protocol = Protocol.of(outcome) if purpose == Purpose.AUDIT else None
    run, choices = (protocol.run, protocol) if protocol else (finished_run(outcome), outcome)
    if run is None:
        raise Refusal("Screen the notes before you stratify by score.")
    top: defaultdict[int, float] = defaultdict(float)
    for note in counted_notes(run, choices):
        top[note.patient] = max(top[note.patient], note.top_score or 0)
    limits = {"flagged": choices.threshold, "nearly flagged": choices.threshold / 10, "low": 0}
    bands = {pk: next(n for n, least in limits.items() if s >= least) for pk, s in top.items()}
    return defaultdict(lambda: "low", bands)


def strata_of(outcome: Outcome, purpose: str, by: Sequence[str]) -> list[Stratum]:
    """The patients who could be drawn, grouped by roster columns and by their highest score."""
    pool = _pool(outcome, purpose)
    if not pool:
        raise Refusal(f"No patient is left to draw for {purpose}.")
    groups: dict[str, Mapping[int, str]] = {}
    groups |= chosen_groups(outcome.study, [name for name in by if name != BY_SCORE])
    if BY_SCORE in by:
        groups[BY_SCORE] = _score_bands(outcome, purpose)
    strata = defaultdict(list)
    for patient in sorted(pool):
        name = ", ".join(f"{column}={values[patient]}" for column, values in groups.items())
        strata[name or EVERYONE].append(patient)
    if len(strata) > MOST_STRATA:
        raise Refusal(f"That makes {len(strata):,} strata, and the limit is {MOST_STRATA}.")
    return [Stratum(*each) for each in sorted(strata.items())]


def allocate(strata: Sequence[Stratum], size: int, fixed: Mapping[str, int]) -> list[int]:
    """The strata that are not `fixed` share the rest in proportion, with two each at the least."""
    sizes = {each.name: len(each.patients) for each in strata}
    if unknown := fixed.keys() - sizes.keys():
        raise Refusal(f"There is no stratum '{min(unknown)}'. They are: {'; '.join(sizes)}.")
    numbers = {name: fixed.get(name, min(2, pool, max(size, 1))) for name, pool in sizes.items()}
    for _ in range(min(size, MOST_PATIENTS + 1) - sum(numbers.values())):
        room = [name for name in sizes if name not in fixed and numbers[name] < sizes[name]]
        if not room:
            break
        numbers[max(room, key=lambda name: sizes[name] / (numbers[name] + 0.5))] += 1
    for name, number in numbers.items():
        if not 1 <= number <= sizes[name]:
            raise Refusal(f"Draw from 1 to {sizes[name]:,} patients of '{name}'.")
    if sum(numbers.values()) > MOST_PATIENTS:
        raise Refusal(f"The limit for a sample is {MOST_PATIENTS:,} patients.")
    return list(numbers.values())


def _hold(outcome: Outcome) -> None:
    """Two draws at once, or a draw during training, could take one patient for both purposes."""
    locked(Outcome.objects.filter(pk=outcome.pk)).get()
    outcome.study.check_unlocked()
    if outcome.study.jobs.filter(kind=Job.Kind.TRAIN, state__in=Job.ACTIVE).exists():
        raise Refusal("A scorer is being trained. Draw the sample when that is done.")


@transaction.atomic
def draw_sample(
    *,
    outcome: Outcome,
    purpose: str,
    size: int,
    seed: int,
    stratified_by: Sequence[str] = (),
    fixed: Mapping[str, int] | None = None,
    readers: int = 1,
    among: Stratum | None = None,
    by: User | None,
) -> Sample:
    _hold(outcome)
    if outcome.samples.filter(seed=seed, source=None).exists():
        raise Refusal("A sample has been drawn with this seed already. Take another.")
    if among and not among.patients:
        raise Refusal(f"No patient is left to draw for {purpose}.")
    strata = [among] if among else strata_of(outcome, purpose, stratified_by)
    # By the study's own ids, so that a seed draws the same patients in every installation.
    names = dict(outcome.study.patients.values_list("id", "external_id"))

    def lot(patient: int) -> bytes:
        return hashlib.sha256(f"sample/{seed}/{names[patient]}".encode()).digest()

    numbers = allocate(strata, size, fixed or {})
    drawn = [sorted(s.patients, key=lot)[:n] for s, n in zip(strata, numbers, strict=True)]
    sample = Sample(outcome=outcome, purpose=purpose, seed=seed, readers=readers)
    return _store(sample, stratified_by, strata, drawn, by)


@transaction.atomic
def adopt_labels(
    *, outcome: Outcome, source: Import, stratified_by: Sequence[str] = (), by: User | None
) -> Sample:
    """Makes a validation sample of patients whom a team drew and read whole elsewhere."""
    _hold(outcome)
    if source.samples.exists():
        raise Refusal("These labels are a validation sample already.")
    if source.counts.get("repeated") and outcome.labels.filter(source__lt=source.pk).exists():
        raise Refusal(
            "This file repeats labels that were known already, so the sample could lack some of "
            "its patients. Withdraw it, and then any earlier file that labels the same patients. "
            "Then import it again, with each row once."
        )
    labelled = Patient.objects.filter(
        id__in=source.labels.filter(outcome=outcome).values("patient"), enrolled=True
    )
    patients = set(labelled.values_list("id", flat=True))
    if shared := patients & _trained_on(outcome):
        raise Refusal(
            f"These labels cannot validate a scorer: {len(shared):,} of their patients "
            "have served for training."
        )
    if patients & _drawn_for(outcome, Purpose.VALIDATION):
        raise Refusal("Some of these patients are in a validation sample, which uses the labels.")
    strata = strata_of(outcome, Purpose.VALIDATION, stratified_by)
    drawn = [[each for each in stratum.patients if each in patients] for stratum in strata]
    for stratum, members in zip(strata, drawn, strict=True):
        if not members:
            raise Refusal(f"No labelled patient stands for '{stratum.name}'.")
    sample = Sample(outcome=outcome, purpose=Purpose.VALIDATION, seed=0, source=source)
    return _store(sample, stratified_by, strata, drawn, by)


def _store(
    sample: Sample,
    stratified_by: Sequence[str],
    strata: Sequence[Stratum],
    drawn: Sequence[Sequence[int]],
    by: User | None,
) -> Sample:
    sample.stratified_by, sample.strata = list(stratified_by), [s._asdict() for s in strata]
    sample.save()
    weights = [len(s.patients) / len(some) for s, some in zip(strata, drawn, strict=True)]
    members = [
        SampledPatient(sample=sample, patient_id=patient, stratum=n, weight=weights[n])
        for n, some in enumerate(drawn)
        for patient in some
    ]
    random.Random(sample.seed).shuffle(members)  # a reader cannot tell the strata apart
    SampledPatient.objects.bulk_create(members)
    details = {"purpose": sample.purpose, "seed": sample.seed, "drawn": list(map(len, drawn))}
    audit.log(sample.outcome.study, "sample.drawn", by=by, sample=sample.pk, **details)
    return sample


@transaction.atomic
def delete_sample(*, sample: Sample, by: User | None) -> None:
    sample.outcome.study.check_unlocked()
    since = Reading.objects.filter(outcome=sample.outcome_id, at__gte=sample.created_at)
    read = since.filter(note__patient__sampled__sample=sample)
    labelled = sample.outcome.patient_verdicts.filter(patient__sampled__sample=sample)
    if (labelled if sample.labels_patients else read).exists():
        raise Refusal("Reading of this sample has begun, so it is part of the study's record.")
    audit.log(sample.outcome.study, "sample.deleted", by=by, sample=sample.pk)
    sample.delete()


@transaction.atomic
def settle_for_one_reader(*, sample: Sample, by: User | None) -> None:
    """For a team that is left with one reader. Disagreements so far still need a decision."""
    sample.outcome.study.check_unlocked()
    Sample.objects.filter(pk=sample.pk).update(readers=1)
    audit.log(sample.outcome.study, "sample.changed", by=by, sample=sample.pk, readers=1)
