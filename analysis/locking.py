"""Locking a study's results under a fingerprint."""

import hashlib

from django.db import transaction

from abstraction.leases import release_every_lease
from abstraction.models import Chart
from analysis.exports import phenotypes, results
from studies import audit
from studies.locks import locked
from studies.models import Job, Study, User
from studies.refusal import Refusal


def fingerprint(study: Study) -> str:
    """Of the rows of the tables `outcomes`, `phenotypes` and `matches`.

    Locked studies store it, so a column that those tables gain must be left out here.
    """
    digest, outcomes = hashlib.sha256(), list(study.outcomes.all())
    for table in (results.outcomes, phenotypes.phenotypes, phenotypes.matches):
        for row in table(study, outcomes).rows:
            digest.update(repr([str(cell) for cell in row]).encode())
    return digest.hexdigest()[:24]


@transaction.atomic
def lock_study(*, study: Study, by: User | None) -> None:
    locked(Study.objects.filter(pk=study.pk)).get().check_unlocked()
    if study.jobs.filter(state__in=Job.ACTIVE).exclude(kind=Job.Kind.COUNT).exists():
        raise Refusal("A job is running. Wait for it, or cancel it, and try again.")
    # A reading or a verdict that is being saved ends first. One that comes next finds its lease
    # gone, and then the lock.
    list(locked(study.outcomes.all()))
    list(locked(Chart.objects.filter(outcome__study=study).order_by("id")).values_list("id"))
    release_every_lease(study)
    study.locked_as = fingerprint(study)
    study.save(update_fields=["locked_as"])
    audit.log(study, "study.locked", by=by, fingerprint=study.locked_as)


@transaction.atomic
def unlock_study(*, study: Study, reason: str, by: User | None) -> None:
    if not study.locked_as:
        raise Refusal("The study is not locked.")
    if not reason.strip():
        raise Refusal("Give a reason for unlocking. It goes in the audit log.")
    reason = audit.without_ids(study, reason)
    audit.log(study, "study.unlocked", by=by, fingerprint=study.locked_as, reason=reason)
    study.locked_as = ""
    study.save(update_fields=["locked_as"])


def checked_fingerprint(study: Study) -> str:
    """For an export to carry. Blank for a study that is not locked."""
    if study.locked_as and fingerprint(study) != study.locked_as:
        raise Refusal(
            "The results differ from those that were locked. Unlock, check and lock again."
        )
    return study.locked_as
