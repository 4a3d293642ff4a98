"""Stored cohorts, and the labels and samples that go with them."""

import hashlib
import json
from collections.abc import Collection
from datetime import date
from typing import Any, NamedTuple

import numpy as np
from django.db import models
from numpy.typing import NDArray

from abstraction.patient_labels import Review, reviews_of
from abstraction.sampling import Stratum, draw_sample
from analysis.models import Cohort
from screening.phenotype import FOR_MATCHING, Phenotype
from studies.jobs import start_job
from studies.models import Job, Outcome, Sample, User
from studies.refusal import Refusal

MATCH_CONTROLS = "match"
_HALF = 32
# An onset of 0 is none.
PATIENT = np.dtype([("id", "<i8"), ("basis", "i1"), ("probability", "<f8"), ("onset", "<i4")])
MATCH = np.dtype([("case", "<i8"), ("control", "<i8"), ("distance", "<f8")])


class Basis(models.IntegerChoices):
    CASE = 1, "Cases"
    NOT_A_CASE = 0, "Not cases"
    NOT_A_CANDIDATE = 2, "Not candidates"
    UNREADABLE = 3, "Unknown: a note is unreadable"
    NO_FEATURES = 4, "Unknown: no imported features"
    NO_INDEX_DATE = 5, "Unknown: no index date"
    UNFINISHED = 6, "Unknown: the window outlasts the data"
    NO_RECORDS = 7, "Unknown: no notes or codes"


class PatientLabel(NamedTuple):
    is_case: bool
    onset: date | None


def patients_of(cohort: Cohort) -> NDArray[Any]:
    return np.frombuffer(cohort.patients, PATIENT)


def having(cohort: Cohort, *bases: Basis) -> list[int]:
    rows = patients_of(cohort)
    keys: list[int] = rows["id"][np.isin(rows["basis"], bases)].tolist()
    return keys


def fingerprint(outcome: Outcome) -> str:
    """Its first half covers the settings and the data, and its second the labels."""
    settings = {k: v for k, v in outcome.phenotype.items() if k not in FOR_MATCHING}
    imports = outcome.study.imports.filter(published=True).exclude(kind="scores").order_by("id")
    terms = [outcome.terms, outcome.concepts, outcome.cues, outcome.scope()]
    data = imports.exclude(kind="labels").values_list("id")
    through = outcome.has_window and outcome.study.complete_through
    patients = outcome.study.patients.filter(erased=False).count()
    facts = [settings, terms, list(data), through, patients]
    return "".join(
        hashlib.sha256(json.dumps(each, sort_keys=True, default=str).encode()).hexdigest()[:_HALF]
        for each in (facts, sorted(patient_labels(outcome).items()))
    )


def latest_cohort(outcome: Outcome) -> Cohort | None:
    """The one that is exported and matched."""
    return outcome.cohorts.exclude(method=Cohort.Method.CANDIDATES).order_by("id").last()


def current_cohort(outcome: Outcome) -> Cohort:
    cohort = latest_cohort(outcome)
    if cohort is None:
        raise Refusal(f"Find the cases of '{outcome.name}' first, by criteria or by a model.")
    check_current(cohort)
    return cohort


def check_current(cohort: Cohort) -> None:
    if cohort.fingerprint != fingerprint(cohort.outcome):
        raise Refusal("The settings, data or labels have changed. Find the cases again first.")


def has_current_matches(cohort: Cohort) -> bool:
    used: dict[str, Any] = cohort.matching.get("settings", {})
    return used == Phenotype(**cohort.outcome.phenotype).for_matching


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


def _pool(outcome: Outcome, purpose: str) -> tuple[str, Collection[int]]:
    if purpose == Sample.Purpose.CONFIRMATION:
        cohort = current_cohort(outcome)
        return f"Cases of {cohort.name.lower()}", having(cohort, Basis.CASE)
    latest = outcome.cohorts.order_by("id").last()
    if latest is None:
        raise Refusal("Find the candidates first.")
    if latest.fingerprint[:_HALF] != fingerprint(outcome)[:_HALF]:
        raise Refusal("The settings or data have changed. Find the candidates again first.")
    return "Candidates", having(latest, Basis.CASE, Basis.NOT_A_CASE)


def draw_any_sample(*, outcome: Outcome, purpose: str, **design: Any) -> Sample:
    """Patients to label come from the candidates, and those to confirm from the cases."""
    if purpose in Sample.OF_PATIENTS:
        if design.get("stratified_by"):
            raise Refusal("A sample of patients to label or confirm is not stratified.")
        name, pool = _pool(outcome, purpose)
        earlier = outcome.samples.filter(purpose__in=Sample.OF_PATIENTS)
        taken = {*earlier.values_list("members__patient", flat=True), *patient_labels(outcome)}
        design["among"] = Stratum(name, sorted(set(pool) - taken))
    design["readers"] = design.get("readers") or (2 if purpose in Sample.OF_PATIENTS else 1)
    return draw_sample(outcome=outcome, purpose=purpose, **design)


def start_phenotyping(*, outcome: Outcome, method: str, by: User | None) -> Job:
    """`method` is one of a cohort's, or MATCH_CONTROLS."""
    if method == Cohort.Method.CRITERIA and Phenotype(**outcome.phenotype).rule is None:
        raise Refusal(f"'{outcome.name}' has no criteria. Write them in its cohort settings.")
    return start_job(
        study=outcome.study, kind=Job.Kind.PHENOTYPE, by=by, outcome=outcome.key, method=method
    )
