"""Handing files to an import job. An upload is kept only until it has been imported."""

import re
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage

from studies.importing.mapping import check_fields
from studies.jobs import cancel_job, start_job
from studies.models import Import, Job, Outcome, Study, User
from studies.refusal import Refusal

KEPT_UNUSED_SECONDS = 6 * 3600


def upload_folder(study: Study, key: uuid.UUID) -> Path:
    """Every worker can read it."""
    return Path(settings.UPLOADS / f"{study.pk}-{key}")


@contextmanager
def _whole_or_gone(folder: Path) -> Iterator[Path]:
    """Part of a file would keep a full disk full."""
    try:
        yield folder
    except BaseException:
        discard_upload(folder)
        raise


def keep_upload(study: Study, files: Iterable["File[Any]"]) -> uuid.UUID:
    key = uuid.uuid4()
    with _whole_or_gone(upload_folder(study, key)) as folder:
        for file in files:
            name = (file.name or "file").encode(errors="replace")[-200:].decode(errors="ignore")
            FileSystemStorage(folder).save(re.sub(r"^[.~]+|[\\/\0]", "_", name), file)
    return key


def path_for_workers(study: Study, path: Path) -> Path:
    """With Redis it is that of a copy, since a worker may not see a command's files."""
    if not settings.REDIS_URL:
        return path
    with _whole_or_gone(upload_folder(study, uuid.uuid4())) as folder:
        if path.is_dir():
            shutil.copytree(path, folder, copy_function=shutil.copyfile)
        else:
            folder.mkdir()
            shutil.copyfile(path, folder / path.name)
    return folder


def name_of(path: Path) -> str:
    names = sorted(each.name for each in path.iterdir()) if _is_upload(path) else [path.name]
    return names[0] + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")


def only_file(path: Path) -> Path:
    """An upload of one file stands for that file."""
    inside = list(path.iterdir()) if _is_upload(path) and path.exists() else []
    return inside[0] if len(inside) == 1 else path


def _is_upload(path: Path) -> bool:
    return bool(path.parent == settings.UPLOADS)


def discard_upload(path: Path) -> None:
    """A file that was imported from where it lay is the user's own, and stays."""
    if _is_upload(path):
        for folder in [path, *(each for each in path.rglob("*") if each.is_dir())]:
            with suppress(OSError):
                folder.chmod(0o700)  # a copy of a read-only folder is read-only
        shutil.rmtree(path, ignore_errors=True)


def discard_abandoned_uploads() -> None:
    """Also clears the scratch files of a process that was killed."""
    in_use = {job.options.get("path") for job in Job.objects.filter(state__in=Job.ACTIVE)}
    for path in [*settings.UPLOADS.iterdir(), *settings.SCRATCH.iterdir()]:
        with suppress(OSError):
            if str(path) not in in_use and path.stat().st_mtime < time.time() - KEPT_UNUSED_SECONDS:
                discard_upload(path)
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()


def remembered_choices(study: Study, content: str) -> dict[str, dict[str, str]]:
    """The columns that were chosen for each layout when it was last imported."""
    sources = study.imports.filter(kind=content, published=True).order_by("id")
    return {key: chosen for source in sources for key, chosen in source.choices.items() if chosen}


def start_import(
    *,
    study: Study,
    content: str,
    path: Path,
    by: User | None,
    outcome: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    dry_run: bool = False,
    retry_at: str = "",
) -> Job:
    """With `retry_at`, the address of a page for another try, an upload stays until imported."""
    try:
        check_fields(content, columns or {})
        return start_job(
            study=study,
            kind=Job.Kind.IMPORT,
            by=by,
            content=content,
            path=str(path.resolve()),
            name=name_of(path.resolve()),
            outcome=outcome_for(study, content, outcome),
            map=dict(columns or {}),
            date_order=date_order or None,
            dry_run=dry_run,
            retry_at=retry_at,
        )
    except Refusal:
        if not retry_at:
            discard_upload(path)
        raise


def outcome_for(study: Study, content: str, key: str | None) -> str | None:
    if content not in Import.FOR_AN_OUTCOME:
        return None
    keys = list(Outcome.objects.filter(study=study).values_list("key", flat=True))
    if key and key.lower() in keys:
        return key.lower()
    if not key and len(keys) == 1:
        return keys[0]
    known = f"The outcomes are: {', '.join(keys)}." if keys else "Define one first."
    raise Refusal(f"Say which outcome the {content} are for (--outcome KEY). {known}")


def cancel_and_discard(*, job: Job, by: User | None) -> None:
    """A job that never started would not get to discard its upload."""
    cancel_job(job=job, by=by)
    if "path" in job.options and job.state == Job.State.QUEUED and not job.options.get("retry_at"):
        discard_upload(Path(job.options["path"]))
