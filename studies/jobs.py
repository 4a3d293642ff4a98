"""Starting, stopping and running jobs. The database holds all of their state."""

import logging
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

from django.db import transaction
from django.utils import timezone

from studies import audit, disk
from studies.locks import Busy, connection_watch, exclusive
from studies.models import Job, Study, User
from studies.refusal import Refusal

logger = logging.getLogger(__name__)

_Result = TypeVar("_Result")

REPORT_EVERY_SECONDS = 0.3
# A job that takes its process down with it must not do so for ever.
MOST_INTERRUPTIONS = 10


class Progress(NamedTuple):
    step: str
    fraction: float


# Work commits a short batch between yields, and returns a message for the user. It may be
# stopped at any yield or killed anywhere, and must then be safe to start again.
Work = Generator[Progress, None, str]
Handlers = Mapping[str, Callable[[Job], Work]]


def with_step(
    step: str, work: Generator[float | tuple[str, float], None, _Result]
) -> Generator[Progress, None, _Result]:
    """Names the progress of plain Python work, which yields its share done, or a part and that."""
    while True:
        try:
            done = next(work)
        except StopIteration as end:
            result: _Result = end.value
            return result
        yield (
            Progress(f"{step}: {done[0]}", done[1])
            if isinstance(done, tuple)
            else Progress(step, done)
        )


def finish(work: Generator[Any, None, _Result]) -> _Result:
    """Runs it with nobody watching."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            result: _Result = end.value
            return result


def start_job(*, study: Study, kind: str, by: User | None, **options: Any) -> Job:
    """A second click finds the job of the first."""
    with transaction.atomic():
        study.check_unlocked()
        for job in study.jobs.filter(kind=kind, state=Job.State.QUEUED):
            if job.options == options:
                return job
        return Job.objects.create(study=study, kind=kind, by=by, options=options)


@transaction.atomic
def cancel_job(*, job: Job, by: User | None) -> None:
    """The work stops at its next yield."""
    if not job.can_cancel:
        raise Refusal("An erasure cannot be stopped. If it is cut off, a worker carries it on.")
    if Job.objects.filter(pk=job.pk, state__in=Job.ACTIVE).update(state=Job.State.CANCELLED):
        audit.log(job.study, "job.cancelled", by=by, job=job.pk, kind=job.kind)


@transaction.atomic
def resume_job(*, job: Job, by: User | None) -> None:
    job.study.check_unlocked()
    if not job.can_resume:
        raise Refusal("This job cannot be resumed.")
    Job.objects.filter(pk=job.pk, state=job.state).update(state=Job.State.QUEUED, message="")
    audit.log(job.study, "job.resumed", by=by, job=job.pk, kind=job.kind)


def studies_awaiting_a_runner() -> list[int]:
    """Studies with a job that is queued, or whose process was killed."""
    waiting = []
    for study_id in set(Job.objects.filter(state__in=Job.ACTIVE).values_list("study", flat=True)):
        try:
            with exclusive(f"jobs-{study_id}", wait=False):
                waiting.append(study_id)
        except Busy:
            continue
    return waiting


def run_jobs(
    study_id: int, handlers: Handlers, watch: Callable[[Job], None] = lambda job: None
) -> None:
    """Runs the study's jobs until none is left, unless another process is doing so."""
    active = Job.objects.filter(study_id=study_id, state__in=Job.ACTIVE).order_by("id")
    try:
        with exclusive(f"jobs-{study_id}", wait=False):
            while job := active.select_related("study", "by").first():
                _run(job, handlers[job.kind], watch)
    except Busy:
        return


def _run(job: Job, handler: Callable[[Job], Work], watch: Callable[[Job], None]) -> None:
    row = Job.objects.filter(pk=job.pk)
    is_connected, interruptions = (
        connection_watch(),
        job.interruptions + (job.state == Job.State.RUNNING),
    )

    def end(state: str, message: str, **more: Any) -> None:
        row.update(state=state, message=message, ended_at=timezone.now(), **more)

    if interruptions > MOST_INTERRUPTIONS:
        message = "The process that ran this job kept ending. It may be short of memory or disk."
        end(Job.State.FAILED, message, interruptions=0)
        return
    if not row.filter(state__in=Job.ACTIVE).update(
        state=Job.State.RUNNING, interruptions=interruptions
    ):
        return
    if job.kind != Job.Kind.COUNT:  # it may change what they counted, or erase it
        job.study.jobs.filter(kind=Job.Kind.COUNT).exclude(state__in=Job.ACTIVE).delete()
    job.state, job.step = Job.State.RUNNING, ""
    reported_at = 0.0
    try:
        with closing(handler(job)) as work:
            while True:
                step, fraction = next(work)
                if step != job.step or time.monotonic() - reported_at > REPORT_EVERY_SECONDS:
                    reported_at = time.monotonic()
                    if not _report(job, step, fraction):
                        return
                    watch(job)
    except StopIteration as last:
        # Work that got to its end is done, even if a cancel came in its last moment.
        end(Job.State.DONE, last.value, fraction=1)
    except Refusal as refusal:
        end(Job.State.FAILED, str(refusal))
    except Exception as error:
        logger.exception("Job %s failed", job.pk)
        if not is_connected():
            raise  # still marked as running, so it resumes when the database is back
        message = (
            f"An unexpected error stopped this job ({type(error).__name__}). "
            "The server's log says where it happened."
        )
        end(Job.State.FAILED, disk.FULL if disk.is_full(error) else message)


def _report(job: Job, step: str, fraction: float) -> bool:
    """False if the job has been cancelled."""
    if step != job.step:
        job.timed_from, job.timed_from_fraction = timezone.now(), fraction
    job.step, job.fraction = step, fraction
    names = ("step", "fraction", "timed_from", "timed_from_fraction")
    running = Job.objects.filter(pk=job.pk, state=Job.State.RUNNING)
    return bool(running.update(**{name: getattr(job, name) for name in names}))
