"""Waiting for a job, with a progress bar."""

import time

import click
from django.conf import settings
from tqdm import tqdm

from chartsift.workflows import HANDLERS
from studies.importing.uploads import cancel_and_discard
from studies.jobs import run_jobs
from studies.models import Job
from studies.refusal import Refusal

_PATIENCE_SECONDS = 10


class _Display:
    """A bar on a terminal. In a log, a line for each step."""

    def __init__(self) -> None:
        layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left"
        self._bar = tqdm(total=1.0, bar_format=layout, leave=False, disable=None)
        self._step = ""

    def show(self, job: Job) -> None:
        if job.step != self._step:
            self._step = job.step
            self._bar.reset()
            self._bar.set_description_str(job.step)
            if self._bar.disable:
                click.echo(f"{job.step}...", err=True)
        self._bar.update(job.fraction - self._bar.n)

    def close(self) -> None:
        self._bar.close()


def wait_for(job: Job) -> None:
    """Also waits for the update that the job may leave behind it. Ctrl+C cancels."""
    _wait_for_one(job)
    for update in job.study.jobs.filter(id__gt=job.pk, kind=Job.Kind.UPDATE):
        _wait_for_one(update)


def _wait_for_one(job: Job) -> None:
    display, warn_at = _Display(), time.monotonic() + _PATIENCE_SECONDS
    try:
        while job.is_active:
            if not settings.REDIS_URL:
                run_jobs(job.study_id, HANDLERS, display.show)
            job.refresh_from_db()
            if job.state == Job.State.RUNNING:
                display.show(job)
            elif job.is_active and time.monotonic() > warn_at:
                click.echo("Waiting for an earlier job, or for `chartsift worker`.", err=True)
                warn_at = float("inf")
            time.sleep(0.1 if job.is_active else 0)
    except KeyboardInterrupt:
        cancel_and_discard(job=job, by=None)
        raise
    finally:
        display.close()
    if job.state != Job.State.DONE:
        raise Refusal(job.message or "The job was cancelled.")
    click.echo(job.message)
