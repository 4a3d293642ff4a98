"""Drawing a sample, from a cohort where its purpose needs one."""

from collections.abc import Collection
from typing import Any

from abstraction.sampling import Stratum, draw_sample
from analysis.phenotypes.cohorts import Basis, current_cohort, has_current_candidates, having
from analysis.phenotypes.labels import patient_labels
from studies.models import Outcome, Sample
from studies.refusal import Refusal


def _pool(outcome: Outcome, purpose: str) -> tuple[str, Collection[int]]:
    if purpose == Sample.Purpose.CONFIRMATION:
        cohort = current_cohort(outcome)
        return f"Cases of {cohort.name.lower()}", having(cohort, Basis.CASE)
    latest = outcome.cohorts.order_by("id").last()
    if latest is None:
        raise Refusal("Find the candidates first.")
    if not has_current_candidates(latest):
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
