"""Stored cohorts, and whether they are up to date."""

import hashlib
import json
from typing import Any

import numpy as np
from django.db import models, transaction
from numpy.typing import NDArray

from analysis.models import Cohort
from analysis.phenotypes.labels import not_cleared, patient_labels
from screening.phenotype import FOR_MATCHING, Phenotype
from studies import audit
from studies.jobs import start_job
from studies.locks import locked
from studies.models import Job, Outcome, Study, User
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


def patients_of(cohort: Cohort) -> NDArray[Any]:
    return np.frombuffer(cohort.patients, PATIENT)


def matches_of(cohort: Cohort) -> NDArray[Any]:
    return np.frombuffer(cohort.matches, MATCH)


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


def has_current_candidates(cohort: Cohort) -> bool:
    """Labels do not change who is a candidate."""
    return cohort.fingerprint[:_HALF] == fingerprint(cohort.outcome)[:_HALF]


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
        raise Refusal(
            f"The settings, data or labels of '{cohort.outcome.name}' have changed. Find the cases "
            "again first. If they were only a try, an admin can discard them on its Cohort page."
        )


def objection_to_matches(cohort: Cohort) -> str:
    """Why its controls cannot be used as they are. Blank if they can, or if it has none."""
    if not cohort.matching:
        return ""
    outcome = cohort.outcome
    if cohort.matching["settings"] != Phenotype(**outcome.phenotype).for_matching:
        why = f"The settings for the controls of '{outcome.name}' have changed."
    elif np.isin(matches_of(cohort)["control"], not_cleared(outcome)).any():
        why = f"A label or an abstractor now puts a control of '{outcome.name}' in doubt."
    else:
        return ""
    return f"{why} Match the controls again first."


def start_phenotyping(*, outcome: Outcome, method: str, by: User | None) -> Job:
    """`method` is one of a cohort's, or MATCH_CONTROLS."""
    if method == Cohort.Method.CRITERIA and Phenotype(**outcome.phenotype).rule is None:
        raise Refusal(f"'{outcome.name}' has no criteria. Write them in its cohort settings.")
    return start_job(
        study=outcome.study, kind=Job.Kind.PHENOTYPE, by=by, outcome=outcome.key, method=method
    )


@transaction.atomic
def discard_cohorts(*, outcome: Outcome, by: User | None) -> None:
    """Every method's result, and the controls. The settings, samples and labels stay."""
    study = locked(Study.objects.filter(pk=outcome.study_id)).get()
    study.check_unlocked()
    if study.jobs.filter(kind=Job.Kind.PHENOTYPE, state__in=Job.ACTIVE).exists():
        raise Refusal("A cohort's job is running. Wait for it, or cancel it, and try again.")
    keys = sorted(outcome.cohorts.values_list("id", flat=True))
    if not keys:
        raise Refusal(f"'{outcome.name}' has no cohort to discard.")
    outcome.cohorts.all().delete()
    audit.log(study, "cohorts.discarded", by=by, outcome=outcome.key, cohorts=keys)
