"""Erasing a patient who withdrew, or a whole study. Verdicts and the audit log stay."""

from django.conf import settings
from django.db import connection, transaction
from django.db.models import CharField, F, QuerySet, Value
from django.db.models.functions import Cast, Concat

from abstraction.models import Comment, Details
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
    Job,
    Label,
    Note,
    NoteText,
    Patient,
    RosterChange,
    Study,
    User,
)
from studies.refusal import Refusal

_ERASED = Concat(Value("erased-"), Cast("id", CharField()))
_HOLDING_TEXT = (NoteText, Note, Patient, Comment, Details, RosterChange, Code, ModelPart)


def start_erasing(*, study: Study, patient_id: str | None, by: User | None) -> Job:
    """With no patient, the whole study."""
    patient = None
    if patient_id is not None:
        found = study.patients.filter(external_id=patient_id.strip()).values_list("id", flat=True)
        if (patient := found.first()) is None:
            raise Refusal("The study has no patient with this id.")
    return start_job(study=study, kind=Job.Kind.ERASE, by=by, patient=patient)


def erase(job: Job) -> Work:
    study, one = job.study, job.options["patient"]
    ids = [one] if one else list(study.patients.values_list("id", flat=True))
    for n, batch in enumerate(batched(ids, max_rows=50)):
        yield Progress("Erasing", 50 * n / len(ids))
        _erase(Patient.objects.filter(id__in=batch))
    sources = study.imports.exclude(report={}).filter(kind="notes")
    for source in sources.filter(notes__patient=one).distinct() if one else sources:
        source.report = arrivals(source)  # it names the note types
        source.save(update_fields=["report"])
    models = TrainedModel.objects.filter(outcome__study=study)
    with transaction.atomic():
        KnownScores.objects.filter(study=study).delete()
        recount_notes(study)
        if not one:
            models.delete()
            Shortcuts.objects.filter(run__outcome__study=study).delete()
            study.memberships.exclude(role="admin").update(active=False)
        audit.log(study, "patient.erased" if one else "study.erased", by=job.by, patient=one)
    yield Progress("Clearing the freed space", 0)
    for folder in settings.UPLOADS.glob(f"{study.pk}-*"):
        discard_upload(folder)
    (settings.HOME / BEFORE_UPGRADE).unlink(missing_ok=True)
    _clear_freed_space()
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
    gone = {"arm": "", "index_date": None, "end_date": None, "enrolled": False}
    patients.update(**blank, **gone, revision=F("revision") + 1)


def _clear_freed_space() -> None:
    """A database leaves what it has overwritten in its files until it writes them anew."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if cursor.fetchone()[0]:
                raise Refusal(
                    "A long export or backup still reads the erased data. Try again after it."
                )
        else:
            cursor.execute(f"VACUUM FULL {', '.join(m._meta.db_table for m in _HOLDING_TEXT)}")
