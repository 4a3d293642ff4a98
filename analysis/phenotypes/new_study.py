"""Turning a cohort into a new study's roster."""

import csv
import uuid

from django.db import transaction

from analysis.exports.phenotypes import matched_rows
from analysis.phenotypes.cohorts import Basis, current_cohort, patients_of
from analysis.phenotypes.features import as_day
from studies import audit
from studies.editing import save_study
from studies.importing.uploads import start_import, upload_folder
from studies.models import Job, Outcome, Study, User
from studies.refusal import Refusal


@transaction.atomic
def start_study_from(*, outcome: Outcome, slug: str, name: str, by: User | None) -> Job:
    """A case's onset is its index date, and that of its controls."""
    cohort = current_cohort(outcome)
    matched = matched_rows(cohort)
    ids = dict(outcome.study.patients.values_list("id", "external_id"))
    cases = patients_of(cohort)[patients_of(cohort)["basis"] == Basis.CASE]
    onsets = {pk: as_day(onset) for pk, onset in cases[["id", "onset"]].tolist()}
    if not onsets:
        raise Refusal("The cohort has no cases.")
    if Study.objects.filter(slug=slug.lower()).exists():
        raise Refusal(f"There is already a study '{slug}'.")
    study = Study(slug=slug.lower(), name=name)
    save_study(study=study, by=by)
    audit.log(outcome.study, "cohort.copied", by=by, cohort=cohort.pk, to=study.slug)
    (folder := upload_folder(study, uuid.uuid4())).mkdir()
    with (folder / "cohort.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["patient_id", "index_date", "is_case", "matched_set"])
        for number, case, patient, *_ in matched:
            writer.writerow([ids[patient], onsets[case], int(patient == case), number])
    return start_import(study=study, content="roster", path=folder, by=by)
