"""The work that each kind of job does, across the packages."""

from collections.abc import Generator
from pathlib import Path

from abstraction.filling import fill_queue
from abstraction.models import Protocol
from abstraction.preview import preview
from abstraction.protocols import differences, draft_protocol, fingerprint, freeze
from screening.imported import import_scores
from screening.runs import finished_run, run_to_continue, screen, unscreened
from studies.importing.notes import import_notes
from studies.importing.publishing import discard_unpublished
from studies.importing.records import Records
from studies.importing.roster import import_roster
from studies.importing.uploads import discard_upload
from studies.jobs import Handlers, Progress, Work, start_job
from studies.models import Import, Job, Outcome, Study
from studies.refusal import Refusal
from studies.wording import count


def _import(job: Job) -> Work:
    study, options = job.study, job.options
    path = Path(options["path"])
    try:
        discard_unpublished(study)
        for protocol in Protocol.objects.filter(outcome__study=study, current=True):
            yield from fill_queue(protocol)  # so that a version has taken up the dates it froze
        yield Progress("Reading the file", 0)
        if not path.is_file():
            raise Refusal("The file is no longer there. Import it again.")
        records = Records(path, options["content"], options["map"], options["date_order"])
        source = study.imports.create(kind=options["content"], file_name=options["name"], by=job.by)
        if source.kind == Import.Kind.ROSTER:
            message = yield from import_roster(source, records)
        elif source.kind == Import.Kind.NOTES:
            message = yield from import_notes(source, records, _eligibility_columns(study))
        else:
            outcome = study.outcomes.get(key=options["outcome"])
            message = yield from import_scores(source, records, outcome)
    except Refusal as refusal:
        raise Refusal(f"{refusal} Nothing was imported.") from None
    finally:
        discard_unpublished(study)
        discard_upload(path)
    if study.outcomes.filter(runs__published=True).exists():
        start_job(study=study, kind=Job.Kind.UPDATE, by=job.by)
    return message


def _eligibility_columns(study: Study) -> set[str]:
    protocols = Protocol.objects.filter(outcome__study=study, current=True)
    return {name for each in (*study.outcomes.all(), *protocols) for name in each.eligible}


def _catch_up(outcome: Outcome, job: Job) -> Generator[Progress, None, None]:
    """Takes late notes and roster changes through screening and into the queue."""
    protocol = Protocol.of(outcome)
    if protocol:
        yield from screen(protocol.run, by=job.by)
        yield from fill_queue(protocol)
    if run := finished_run(outcome):
        yield from screen(run, by=job.by)


def _update(job: Job) -> Work:
    for outcome in job.study.outcomes.all():
        yield from _catch_up(outcome, job)
    return "Screening and the queue are up to date."


def _screen(job: Job) -> Work:
    outcome = job.study.outcomes.get(key=job.options["outcome"])
    run = run_to_continue(outcome)
    yield from screen(run, by=job.by)
    yield from _catch_up(outcome, job)
    scored = run.scores.filter(note__patient__enrolled=True)
    flagged = scored.filter(top_score__gte=outcome.threshold).count()
    message = (
        f"{outcome.name}: {count(scored.count(), 'note')} scored, {flagged:,} of them flagged."
    )
    if missing := unscreened(run).count():
        message += f" Notes with no scores: {missing:,}."
    return message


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
    yield from _catch_up(outcome, job)
    return f"{outcome.name}: the review is open, under version {protocol.version} of its protocol."


HANDLERS: Handlers = {
    Job.Kind.IMPORT: _import,
    Job.Kind.SCREEN: _screen,
    Job.Kind.OPEN: _open,
    Job.Kind.UPDATE: _update,
}
