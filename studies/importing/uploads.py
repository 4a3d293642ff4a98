"""Handing a file to an import job. An upload is kept only until its job ends."""

import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage

from studies.jobs import cancel_job, start_job
from studies.models import Job, Outcome, Study, User


def _folder() -> Path:
    return Path(settings.HOME / "uploads")


def keep_upload(file: "File[Any]") -> Path:
    """Puts the file where every worker can read it."""
    return _folder() / FileSystemStorage(_folder()).save(uuid.uuid4().hex, file)


def discard_upload(path: Path) -> None:
    """A file that was imported from where it lay is the user's own, and stays."""
    if path.parent == _folder():
        path.unlink(missing_ok=True)


def start_import(
    *,
    study: Study,
    content: str,
    path: Path,
    name: str,
    by: User | None,
    outcome: Outcome | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
) -> Job:
    return start_job(
        study=study,
        kind=Job.Kind.IMPORT,
        by=by,
        content=content,
        path=str(path.resolve()),
        name=name,
        outcome=outcome.key if outcome else None,
        map=dict(columns or {}),
        date_order=date_order or None,
    )


def cancel_and_discard(*, job: Job, by: User | None) -> None:
    """A job that never started would not get to discard its upload."""
    cancel_job(job=job, by=by)
    if "path" in job.options and job.state == Job.State.QUEUED:
        discard_upload(Path(job.options["path"]))
