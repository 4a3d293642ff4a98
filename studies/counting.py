"""Figures that rest on every note. In a large study a job works them out, and the page waits."""

import hashlib
import json
from collections.abc import Callable, Generator
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from studies.jobs import Work, finish, with_step
from studies.models import Job, Outcome, User
from studies.refusal import Refusal

MOST_NOTES_FOR_A_PAGE = 8000
_FAILURE_STANDS = timedelta(minutes=1)

# Takes an outcome and options, yields its share done, and returns plain values.
Count = Callable[..., Generator[float, None, Any]]


def _digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def _settings(outcome: Outcome) -> str:
    return _digest(outcome.choices(), str(outcome.study.complete_through))


def counted(
    count: Count,
    outcome: Outcome,
    *,
    resting_on: object,
    lasts: timedelta = timedelta.max,
    by: User,
    **options: Any,
) -> Any:
    """None until the job is done. Any other job of the study discards its result."""
    study = outcome.study
    if study.notes_in_use <= MOST_NOTES_FOR_A_PAGE:
        return finish(count(outcome, **options))
    stamp = _settings(outcome) + _digest(resting_on, options)
    about = {"count": count.__name__, "outcome": outcome.key, "stamp": stamp, "given": options}
    earlier = study.jobs.filter(
        kind=Job.Kind.COUNT, options__count=count.__name__, options__outcome=outcome.key
    )
    if job := earlier.filter(options__stamp=stamp).order_by("id").last():
        age = timezone.now() - (job.ended_at or job.created_at)
        if job.is_active:
            return None
        if job.state == Job.State.DONE and age < lasts:
            return job.result
        if job.state == Job.State.FAILED and age < _FAILURE_STANDS:
            raise Refusal(job.message)
    with transaction.atomic():  # a locked study is counted too, as that changes nothing
        earlier.exclude(state=Job.State.RUNNING).delete()
        study.jobs.create(kind=Job.Kind.COUNT, by=by, options=about)
    return None


def count_for_a_page(job: Job, count: Count) -> Work:
    outcome = job.study.outcomes.get(key=job.options["outcome"])
    if not job.options["stamp"].startswith(_settings(outcome)):
        Job.objects.filter(pk=job.pk).delete()
        return "The settings changed while it waited."
    result = yield from with_step(outcome.name, count(outcome, **job.options["given"]))
    Job.objects.filter(pk=job.pk).update(result=result)
    return "The counts are ready."
