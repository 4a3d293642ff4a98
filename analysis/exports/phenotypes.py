"""The tables of a cohort: its patients, their labels, and the matched controls."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from analysis.exports import columns as c
from analysis.exports.columns import Column, Sheet
from studies.models import Outcome, PatientVerdict, Study
from studies.refusal import Refusal

if TYPE_CHECKING:
    from analysis.models import Cohort

# The cohort's modules are imported where they are used, so that other exports need no NumPy.

ONSET = Column("onset_date", "date", "The earliest date on which the criteria were met")
IS_CASE = Column("is_case", "integer", "1 or 0; empty if it is not known")
_Matched = tuple[int, int, int, float | None, float]


def _cohorts(chosen: Sequence[Outcome]) -> list["Cohort"]:
    from analysis.phenotypes.cohorts import check_current, latest_cohort

    cohorts = list(filter(None, map(latest_cohort, chosen)))
    for cohort in cohorts:
        check_current(cohort)
    return cohorts


def phenotypes(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    columns = [
        *(c.PATIENT_ID, c.OUTCOME),
        Column("probability", "number", "The model's; 1 or 0 by criteria; empty if not scored"),
        *(IS_CASE, ONSET),
        Column("basis", "text", "Why the patient has this result", coded=True),
        Column("method", "text", "What found the cases", coded=True),
        c.PATIENT_CODE,
    ]
    return Sheet(columns, (row for cohort in _cohorts(chosen) for row in _patients(study, cohort)))


def _patients(study: Study, cohort: "Cohort") -> Iterator[tuple[Any, ...]]:
    from analysis.phenotypes.cohorts import Basis, patients_of
    from analysis.phenotypes.features import as_day

    found = {row[0]: row[1:] for row in patients_of(cohort).tolist()}
    names = {each.value: each.name.lower() for each in Basis}
    answers = {Basis.CASE: 1, Basis.NOT_A_CASE: 0, Basis.NOT_A_CANDIDATE: 0}
    cohort_now = study.patients.filter(enrolled=True).values_list("external_id", "id", "code")
    for patient_id, pk, code in sorted(cohort_now):
        basis, chance, onset = found.get(pk, (None, math.nan, 0))
        result = None if math.isnan(chance) else chance, answers.get(basis), as_day(onset)
        why = names.get(basis, "joined_since")
        yield patient_id, cohort.outcome.key, *result, why, cohort.method, code


def matched_rows(cohort: "Cohort") -> list[_Matched]:
    """Each case and then its controls: the set, its case, the patient, the distance, the weight."""
    from analysis.phenotypes.cohorts import Basis, having, matches_of, objection_to_matches

    if objection := objection_to_matches(cohort):
        raise Refusal(objection)
    controls = defaultdict(list)
    for case, control, distance in matches_of(cohort).tolist():
        controls[case].append((control, distance))
    rows: list[_Matched] = []
    for number, case in enumerate(having(cohort, Basis.CASE), 1):
        rows.append((number, case, case, None, float(bool(controls[case]))))
        for control, distance in controls[case]:
            rows.append((number, case, control, distance, 1 / len(controls[case])))
    return rows


def matches(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    columns = [
        *(c.PATIENT_ID, c.OUTCOME),
        c.MATCHED_SET,
        IS_CASE,
        Column("distance", "number", "From the case, on the standardised columns"),
        Column("weight", "number", "A set's controls add up to 1; 0 for a case with none"),
        c.PATIENT_CODE,
    ]
    matched = {each.outcome.key: matched_rows(each) for each in _cohorts(chosen) if each.matching}

    def rows() -> Iterator[tuple[Any, ...]]:
        names = {row[0]: row[1:] for row in study.patients.values_list("id", "external_id", "code")}
        for key, found in matched.items():
            for number, case, pk, *rest in found:
                yield names[pk][0], key, number, int(pk == case), *rest, names[pk][1]

    return Sheet(columns, rows())


def categories(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    sources = {
        "id": Column("verdict_id", "integer", "A person's later verdict replaces their earlier"),
        "patient__external_id": c.PATIENT_ID,
        "outcome__key": c.OUTCOME,
        "user__username": c.USER,
        "category": Column("category", "text", "The abstractor's category", coded=True),
        "onset_date": Column("onset_date", "date", "The abstractor's onset date"),
        "decides": Column("decides", "integer", "1 if it settles a disagreement"),
    }
    found = PatientVerdict.objects.filter(outcome__in=chosen).order_by("id").values_list(*sources)
    return Sheet(list(sources.values()), ((*row, int(decides)) for *row, decides in found))
