"""Erasing a patient who withdrew, or a whole study. Verdicts and the audit log stay."""

import re
from itertools import filterfalse

from django.conf import settings
from django.db import transaction
from django.db.models import CharField, F, Q, QuerySet, Value
from django.db.models.functions import Cast, Concat

from abstraction.models import ChartLease, Comment, Details
from analysis.models import Cohort
from chartsift.freed_space import clear_freed_space
from chartsift.home import BEFORE_UPGRADE
from screening.models import KnownScores, ModelPart, Shortcuts, TrainedModel
from studies import audit
from studies.batches import batched
from studies.importing.arrivals import arrivals
from studies.importing.cohort import recount_notes
from studies.importing.uploads import discard_upload
from studies.jobs import Progress, Work, start_job
from studies.models import (
    Code,
    FeatureRow,
    Import,
    Job,
    Label,
    Note,
    NoteText,
    Patient,
    RosterChange,
    Sample,
    Study,
    User,
)
from studies.refusal import Refusal

_ERASED = Concat(Value("erased-"), Cast("id", CharField()))
_NO_NAME = "(name erased)"
_HOLDING_TEXT = (
    NoteText,
    Note,
    Patient,
    Comment,
    Details,
    RosterChange,
    Code,
    ModelPart,
    Job,
    Import,
    Sample,
    Cohort,
)


def start_erasing(*, study: Study, patient_id: str | None, by: User | None) -> Job:
    """With no patient, the whole study."""
    patient = None
    if patient_id is not None:
        found = study.patients.filter(external_id=patient_id.strip()).values_list("id", flat=True)
        if (patient := found.first()) is None:
            raise Refusal(f"The study has no patient with this id.{_unfinished(study)}")
    return start_job(study=study, kind=Job.Kind.ERASE, by=by, patient=patient)


def _unfinished(study: Study) -> str:
    """An erasure that failed late has taken the patient's id already."""
    last = study.jobs.filter(kind=Job.Kind.ERASE).order_by("id").last()
    if last and last.state == Job.State.FAILED and (one := last.options["patient"]):
        return f" The last erasure failed. To finish it, erase the patient erased-{one}."
    return ""


def _patients_of(job: Job) -> QuerySet[Patient]:
    one = job.options["patient"]
    return job.study.patients.filter(**{"id": one} if one else {})


@transaction.atomic
def take_out_of_the_cohort(job: Job) -> None:
    """Comes first, so that the queue can let go of their passages before the text is erased."""
    study, one = job.study, job.options["patient"]
    patients = _patients_of(job).filter(erased=False)
    unused = Q(words=0) | Q(patient__enrolled=False)
    Note.objects.filter(unused, patient__in=patients).update(length=0)
    # An import may come between a failure and the next try, and must not find them by their id.
    _forget_file_names(study, _patients_of(job).get().external_id if one else None)
    _patients_of(job).update(external_id=_ERASED, enrolled=False, revision=F("revision") + 1)
    ChartLease.objects.filter(patient__in=patients).delete()
    if patients.update(erased=True) or not one:
        audit.log(study, "patient.erased" if one else "study.erased", by=job.by, patient=one)
    recount_notes(study)


def erase(job: Job) -> Work:
    """It also finishes any earlier erasure that failed."""
    study, one = job.study, job.options["patient"]
    ids = list(study.patients.filter(erased=True).values_list("id", flat=True))
    for n, batch in enumerate(batched(ids, max_rows=50)):
        yield Progress("Erasing", 50 * n / len(ids))
        _erase(Patient.objects.filter(id__in=batch))
    of_theirs = Note.objects.filter(patient__study=study, patient__erased=True).values("source")
    for source in study.imports.exclude(report={}).filter(kind="notes", id__in=of_theirs):
        source.report = arrivals(source)  # it names the note types
        source.save(update_fields=["report"])
    models = TrainedModel.objects.filter(outcome__study=study)
    with transaction.atomic():
        KnownScores.objects.filter(study=study).delete()
        if not one:
            models.delete()
            Shortcuts.objects.filter(run__outcome__study=study).delete()
            Cohort.objects.filter(outcome__study=study).delete()
            study.memberships.exclude(role="admin").update(active=False)
        _forget_roster_values(study, set(ids))
    yield Progress("Clearing the freed space", 0)
    for folder in settings.UPLOADS.glob(f"{study.pk}-*"):
        discard_upload(folder)
    (settings.HOME / BEFORE_UPGRADE).unlink(missing_ok=True)
    yield from clear_freed_space(_HOLDING_TEXT)
    said = (
        f"The {'patient' if one else 'study'} is erased. Backups and exports still hold the data."
    )
    if one and models.filter(patients=one).exists():
        said += " A scorer was trained on this patient, and may hold their words."
    return said


@transaction.atomic
def _erase(patients: QuerySet[Patient]) -> None:
    NoteText.objects.filter(note__patient__in=patients).update(text="")
    blank = {"external_id": _ERASED, "columns": {}}
    Note.objects.filter(patient__in=patients).update(**blank, digest="", words=0, unreadable="")
    for remarks in (Comment, Details):
        remarks._default_manager.filter(verdict__item__chart__patient__in=patients).delete()
    for model in (Code, FeatureRow, Label, RosterChange):
        model._default_manager.filter(patient__in=patients).delete()
    patients.update(**blank, arm="", index_date=None, end_date=None)


def _forget_roster_values(study: Study, erased: set[int]) -> None:
    """A stratum, a model's feature or a row of the balance may be named for theirs alone."""
    for sample in Sample.objects.filter(outcome__study=study):
        for stratum in sample.strata:
            if erased.issuperset(stratum["patients"]):
                stratum["name"] = _NO_NAME
        sample.save(update_fields=["strata"])
    for cohort in Cohort.objects.filter(outcome__study=study).only("report"):  # now out of date
        report = {k: v for k, v in cohort.report.items() if k not in ("coefficients", "tree")}
        Cohort.objects.filter(pk=cohort.pk).update(report=report, matching={}, matches=b"")


def _forget_file_names(study: Study, patient_id: str | None) -> None:
    """Those that hold the id, or with no id all of them."""
    named = re.compile(rf"(?<![^\W_]){re.escape(patient_id)}(?![^\W_])" if patient_id else "", re.I)
    for job in study.jobs.filter(kind=Job.Kind.IMPORT).exclude(state__in=Job.ACTIVE):
        # A message may name a file within an archive.
        if named.search(f"{job.options['name']} {job.options['path']} {job.message}"):
            job.options |= {"name": _NO_NAME, "path": "", "retry_at": ""}
            job.message = "\n".join(filterfalse(named.search, job.message.splitlines()))
            job.save(update_fields=["options", "message"])
            study.imports.filter(job=job).update(file_name=_NO_NAME, summary=job.message)
