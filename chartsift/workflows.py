"""The work that each kind of job does, across the packages."""

import sys
from collections.abc import Generator
from pathlib import Path

from abstraction.filling import fill_queue
from abstraction.models import Protocol
from abstraction.preview import page_of_counts, preview
from abstraction.protocols import differences, draft_protocol, fingerprint, freeze
from abstraction.withdrawal import withdraw
from chartsift.erasing import erase, take_out_of_the_cohort
from screening.imported import discard_empty_runs, import_scores
from screening.models import Shortcuts
from screening.runs import finished_run, run_to_continue, unscreened
from screening.scoring import screen
from studies import disk
from studies.counting import count_for_a_page
from studies.importing.extract import Extract
from studies.importing.kinds.codes import import_codes
from studies.importing.kinds.features import import_features
from studies.importing.kinds.labels import import_labels
from studies.importing.kinds.notes import import_notes
from studies.importing.kinds.roster import import_roster
from studies.importing.publishing import Checked, discard_unpublished
from studies.importing.uploads import discard_upload, remembered_choices
from studies.jobs import Handlers, Progress, Work, start_job
from studies.locks import connection_watch
from studies.models import Import, Job, Outcome, Study
from studies.refusal import Refusal
from studies.wording import count


def _import(job: Job) -> Work:
    study, path = job.study, Path(job.options["path"])
    imported, is_connected = study.imports.filter(job=job, published=True), connection_watch()
    try:
        if not imported.exists():  # it does if the job was cut off in its last moment
            yield from _finish_opening(study)
            discard_unpublished(study)
            yield from _read_and_store(job, path)
    except Checked as checked:
        return f"The check found no fault, and nothing was stored. It would import:\n{checked}"
    except Refusal as refusal:
        gap = "\n" if "\n" in str(refusal) else " "
        raise Refusal(f"{refusal}{gap}Nothing was imported.") from None
    finally:
        if is_connected():  # otherwise another worker may be running this job by now
            # A full disk may not even take the job's failure, and the job then runs again.
            if imported.exists() or not (job.options["retry_at"] or disk.is_full(sys.exception())):
                discard_upload(path)
            discard_unpublished(study)
            discard_empty_runs(study)
    _start_update(job)
    return imported.get().summary


def _read_and_store(job: Job, path: Path) -> Work:
    study, options, content = job.study, job.options, job.options["content"]
    yield Progress("Opening the file", 0)
    if not path.exists():
        raise Refusal("The file is no longer there. Import it again.")
    remembered = remembered_choices(study, content)
    with Extract(path, content, options["map"], options["date_order"], remembered) as extract:
        source = study.imports.create(job=job, kind=content, file_name=options["name"], by=job.by)
        if content == Import.Kind.NOTES:
            return (yield from import_notes(source, extract, _eligibility_columns(study)))
        if content in Import.FOR_AN_OUTCOME:
            store = import_scores if content == Import.Kind.SCORES else import_labels
            return (yield from store(source, extract, study.outcomes.get(key=options["outcome"])))
        importers = {"roster": import_roster, "codes": import_codes, "features": import_features}
        return (yield from importers[content](source, extract))


def _withdraw(job: Job) -> Work:
    yield from _finish_opening(job.study)
    yield Progress("Withdrawing", 0)
    if source := job.study.imports.filter(pk=job.options["source"], published=True).first():
        withdraw(source=source, by=job.by)
    discard_unpublished(job.study)
    _start_update(job)
    return "The import is withdrawn, and its rows are deleted."


def _finish_opening(study: Study) -> Generator[Progress, None, None]:
    """Before the roster can change, each version must have taken up the dates that it froze."""
    for protocol in Protocol.objects.filter(outcome__study=study, current=True):
        yield from fill_queue(protocol)


def _start_update(job: Job) -> None:
    if job.study.outcomes.filter(runs__isnull=False).exists():
        start_job(study=job.study, kind=Job.Kind.UPDATE, by=job.by)


def _eligibility_columns(study: Study) -> set[str]:
    protocols = Protocol.objects.filter(outcome__study=study, current=True)
    return {name for each in (*study.outcomes.all(), *protocols) for name in each.eligible}


def _catch_up_review(outcome: Outcome, job: Job) -> Generator[Progress, None, None]:
    """Takes late notes and roster changes through screening and into the queue."""
    if protocol := Protocol.of(outcome):
        yield from screen(protocol.run, job)
        yield from fill_queue(protocol)


def _catch_up(outcome: Outcome, job: Job) -> Generator[Progress, None, None]:
    """The review, and the run that its next version would use."""
    yield from _catch_up_review(outcome, job)
    if run := finished_run(outcome):
        yield from screen(run, job)


def _update(job: Job) -> Work:
    for outcome in job.study.outcomes.all():
        yield from _catch_up(outcome, job)
    return "Screening and the queue are up to date."


def _screen(job: Job) -> Work:
    outcome = job.study.outcomes.get(key=job.options["outcome"])
    run = run_to_continue(outcome)
    yield from screen(run, job)
    yield from _catch_up_review(outcome, job)
    scored = run.scores.filter(note__patient__enrolled=True)
    flagged = scored.filter(top_score__gte=outcome.threshold).count()
    message = (
        f"{outcome.name}: {count(scored.count(), 'note')} scored, {flagged:,} of them flagged."
    )
    if run.scorer == Outcome.Scorer.IMPORTED and (missing := unscreened(run).count()):
        message += f" Notes with no scores: {missing:,}."
    return f"{message}\n{Shortcuts.summary_of(run)}".strip()


def _train(job: Job) -> Work:
    from screening.fitting import train  # scikit-learn takes a second to load

    return train(job)


def _phenotype(job: Job) -> Work:
    from analysis.phenotypes import cohorts, controls, finding  # slow to load

    outcome, method = job.study.outcomes.get(key=job.options["outcome"]), job.options["method"]
    if method == cohorts.MATCH_CONTROLS:
        return controls.match_controls(outcome=outcome, by=job.by)
    return finding.find_cohort(outcome=outcome, method=method, by=job.by)


def _count(job: Job) -> Work:
    if job.options["count"] == page_of_counts.__name__:
        return count_for_a_page(job, page_of_counts)
    from analysis.cohort_load import load_of  # slow to load

    return count_for_a_page(job, load_of)


def _erase(job: Job) -> Work:
    yield from _finish_opening(job.study)
    take_out_of_the_cohort(job)
    yield from _finish_opening(job.study)  # takes their passages out of the queue
    return (yield from erase(job))


def _open(job: Job) -> Work:
    outcome = job.study.outcomes.get(key=job.options["outcome"])
    protocol = Protocol.of(outcome)
    # A job that was interrupted after freezing its version has only the queue left to fill.
    if protocol is None or protocol.version < job.options["version"]:
        yield Progress(f"Checking the counts for {outcome.name}", 0)
        draft = draft_protocol(outcome, reread=job.options["reread"])
        if fingerprint(draft) != job.options["fingerprint"]:
            raise Refusal("The settings or the data have changed. Look at the counts again.")
        if protocol and not differences(outcome, protocol):
            raise Refusal("Nothing has changed since the review was opened.")
        if not job.options.get("previewed"):
            preview(draft)
        freeze(draft=draft, by=job.by)
        protocol = draft
    elif (protocol.counts_from == protocol.version) != job.options["reread"]:
        raise Refusal("Someone opened this version first, and chose otherwise about reading again.")
    yield from _catch_up(outcome, job)
    return f"{outcome.name}: the review is open, under version {protocol.version} of its protocol."


HANDLERS: Handlers = {
    Job.Kind.IMPORT: _import,
    Job.Kind.SCREEN: _screen,
    Job.Kind.TRAIN: _train,
    Job.Kind.PHENOTYPE: _phenotype,
    Job.Kind.COUNT: _count,
    Job.Kind.ERASE: _erase,
    Job.Kind.OPEN: _open,
    Job.Kind.UPDATE: _update,
    Job.Kind.WITHDRAW: _withdraw,
}
