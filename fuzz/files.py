"""Targets that take a file. Each says whether it was accepted, and raises at a fault."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings
from django.db import transaction

from chartsift.backups import restore_backup, write_backup
from chartsift.study_file import apply_study, apply_study_file, describe_study
from chartsift.workflows import HANDLERS
from fuzz.samples import NOTES, ROSTER, SECRET, STUDY
from screening.learning.linear import LinearModel
from studies.importing.extract import Extract
from studies.importing.records import Record
from studies.importing.uploads import start_import
from studies.jobs import finish
from studies.models import Study
from studies.refusal import Refusal


def _saved(name: str, data: bytes) -> Path:
    path: Path = settings.SCRATCH / name
    path.write_bytes(data)
    return path


@contextmanager
def _undone() -> Iterator[None]:
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@contextmanager
def _refusing_discreetly() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        assert SECRET not in str(refusal).encode().lower(), "a message quotes a cell"


def notes(name: str, data: bytes) -> bool:
    """Stops short of the database, which makes it many times as fast as `imported`."""

    def read(record: Record) -> None:
        cells = record.id("patient_id"), record.date("note_date"), record.text("text")
        " ".join(map(str, (*cells, *record.others().values()))).encode()

    with _refusing_discreetly(), Extract(_saved(name, data), "notes") as extract:
        list(extract.read(read))
        " ".join(extract.remarks()).encode()
        return True
    return False


def _import(study: Study, content: str, data: bytes) -> None:
    job = start_import(study=study, content=content, path=_saved("table.csv", data), by=None)
    finish(HANDLERS[job.kind](job))


def imported(content: str, data: bytes) -> bool:
    if not Study.objects.exists():
        study, _ = apply_study_file(path=_saved("study.toml", STUDY), by=None)
        _import(study, "roster", ROSTER)
        _import(Study.objects.get(), "notes", NOTES)
    with _refusing_discreetly(), _undone():
        _import(Study.objects.get(), content, data)
        return True
    return False


def study_file(data: bytes) -> bool:
    with _undone():
        try:
            study, _ = apply_study_file(path=_saved("study.toml", data), by=None)
        except Refusal:
            return False
        study.refresh_from_db()
        content = describe_study(study)
        assert "\\x00" not in repr(content).replace("\\\\", ""), "PostgreSQL cannot store NUL"
        assert describe_study(apply_study(content=content, where="Again", by=None)[0]) == content
    return True


def linear_model(data: bytes) -> bool:
    try:
        model = LinearModel.from_bytes(data)
    except ValueError as error:
        assert "not a linear model" in str(error)
        return False
    assert all(0 <= score <= 1 for score in model.scores(["Hospice was discussed.", ""]))
    return True


def own_backup() -> bytes:
    write_backup(path := settings.SCRATCH / "sample")
    return path.read_bytes()


def backup(data: bytes) -> bool:
    with suppress(Refusal), _undone():
        restore_backup(_saved("backup", data))
        return True
    return False
