"""Taking back an import that nobody has reviewed."""

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils.dateparse import parse_date

from abstraction.charts import refresh
from abstraction.models import Assignment, Chart, Item, Protocol, Verdict
from screening.models import NoteScores, Run
from studies import audit
from studies.batches import update_rows
from studies.importing.cohort import recount_notes, with_data
from studies.importing.kinds.roster import describe_roster
from studies.jobs import start_job
from studies.locks import locked
from studies.models import (
    Import,
    Job,
    Label,
    Outcome,
    Patient,
    PatientVerdict,
    Reading,
    RosterChange,
    Sample,
    User,
)
from studies.refusal import Refusal

Kind = Import.Kind


def objection(source: Import) -> str | None:
    """Why the import cannot be withdrawn, if so."""
    later = source.study.imports.filter(kind=source.kind, published=True, id__gt=source.pk)
    # A later file that repeated these rows did not store them again.
    for other in later.order_by("-id"):
        if source.kind == Kind.ROSTER or other.counts.get("repeated") or other.counts.get("filled"):
            return f"{other.file_name} came later and builds on it. Withdraw that one first."
    verdicts = Verdict.objects.filter(outcome__study=source.study)
    brought = {Kind.NOTES: source.notes, Kind.FEATURES: source.feature_rows}.get(Kind(source.kind))
    labelled = PatientVerdict.objects.filter(at__gt=source.created_at)
    if brought and labelled.filter(patient__in=brought.values("patient")).exists():
        return "Abstractors have already labelled patients from it."
    if source.kind == Kind.NOTES:
        verdicts = verdicts.filter(item__note__source=source)
        if Reading.objects.filter(note__source=source).exists():
            return "Abstractors have already read notes that it brought."
        if Label.objects.filter(note__source=source).exists():
            return "Imported labels refer to these notes. Withdraw the labels first."
    elif source.kind == Kind.ROSTER:
        if Sample.objects.filter(outcome__study=source.study, created_at__gt=source.created_at):
            return "A sample was drawn from its patients."
        verdicts = verdicts.filter(item__chart__patient__in=source.roster_changes.values("patient"))
    elif source.kind == Kind.SCORES:
        scored = NoteScores.objects.filter(source=source)
        verdicts = verdicts.filter(
            item__note__in=scored.values("note"), protocol__run__in=scored.values("run")
        )
    else:
        return None
    if verdicts.exists():
        return "Abstractors have already reviewed passages that it brought."
    return None


def _check(source: Import) -> None:
    if reason := objection(source):
        raise Refusal(f"This import cannot be withdrawn. {reason}")


def start_withdrawal(*, source: Import, by: User | None) -> Job:
    _check(source)
    return start_job(study=source.study, kind=Job.Kind.WITHDRAW, by=by, source=source.pk)


@transaction.atomic
def withdraw(*, source: Import, by: User | None) -> None:
    """Makes the import invisible in one step. Its rows are then deleted like a refused one's."""
    study = source.study
    # With the charts locked, no verdict can slip in between the check and the change.
    list(locked(Chart.objects.filter(outcome__study=study).order_by("id")).values_list("id"))
    _check(source)
    Import.objects.filter(pk=source.pk).update(published=False)
    if source.kind == Kind.NOTES:
        _take_back_notes(source)
    elif source.kind == Kind.ROSTER:
        _take_back_roster(source)
    elif source.kind == Kind.SCORES:
        _take_back_scores(source)
    if not study.has_roster:
        study.patients.exclude(id__in=with_data(study)).update(enrolled=False)
        recount_notes(study)
    audit.log(study, "import.withdrawn", by=by, source=source.pk, kind=source.kind)


def _touch(patients: QuerySet[Patient]) -> None:
    patients.update(revision=F("revision") + 1)


def _take_back_notes(source: Import) -> None:
    study, items = source.study, Item.objects.filter(note__source=source)
    charts = list(Chart.objects.filter(id__in=items.values("chart")).select_related("protocol"))
    Assignment.objects.filter(item__in=items).delete()
    items.delete()
    for chart in charts:
        refresh(chart)
    study.notes.filter(replaced_by=source).update(replaced_by=None)
    _touch(study.patients.filter(id__in=source.notes.values("patient")))
    recount_notes(study)


def _take_back_roster(source: Import) -> None:
    study, patients = source.study, []
    for change in source.roster_changes.filter(patient__erased=False).select_related("patient"):
        for name, value in change.before.items():
            is_date = value and name.endswith("_date")
            setattr(change.patient, name, parse_date(value) if is_date else value)
        patients.append(change.patient)
    update_rows(patients, RosterChange.FIELDS)
    exists = study.imports.filter(kind=Kind.ROSTER, published=True).exists()
    if not exists:
        with_data(study).update(enrolled=True)
    _touch(study.patients.all())
    describe_roster(study, exists=exists)


def _take_back_scores(source: Import) -> None:
    scores = NoteScores.objects.filter(source=source)
    _touch(source.study.patients.filter(id__in=scores.values("note__patient")))
    for run in Run.objects.filter(id__in=scores.values("run")):
        run.scores.filter(source=source).delete()
        if not run.scores.exists():
            if Protocol.objects.filter(run=run).exists():
                Run.objects.filter(pk=run.pk).update(published=False, recipe={})
            else:
                run.delete()
        others = run.outcome.runs.filter(scorer=run.scorer, published=True)
        if run.outcome.terms and not others.exists():
            using_them = Outcome.objects.filter(pk=run.outcome_id, scorer=run.scorer)
            using_them.update(scorer=Outcome.Scorer.RULES)
