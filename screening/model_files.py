"""A trained scorer in the database, where every worker finds it, and as a file."""

import hashlib
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.db import transaction

from screening.learning import transformer
from screening.models import ModelPart, TrainedModel
from screening.recipes import latest_model
from studies import audit
from studies.models import Outcome, User
from studies.refusal import Refusal

PRIVACY = "A model trained on notes may hold patient text. Treat its file as patient data."
EXTENSIONS = {Outcome.Scorer.LINEAR.value: "npz", Outcome.Scorer.TRANSFORMER.value: "zip"}
_PART_BYTES = 4 * 2**20


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=settings.SCRATCH, ignore_cleanup_errors=True) as name:
        yield Path(name)


def weights_digest(folder: Path) -> str:
    """Blank for a folder that Chartsift cannot have saved."""
    if not (folder / transformer.WEIGHTS).exists():
        return ""
    with (folder / transformer.WEIGHTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def new_linear(outcome: Outcome, content: bytes) -> TrainedModel:
    digest = hashlib.sha256(content).hexdigest()
    return TrainedModel(
        outcome=outcome, scorer=Outcome.Scorer.LINEAR, content=content, digest=digest
    )


def new_transformer(outcome: Outcome, folder: Path, event: int) -> TrainedModel:
    """Stores the files in short transactions. The model is unused until it is adopted."""
    outcome.trained.filter(complete=False).delete()  # left by a job that was cut off
    model = outcome.trained.create(
        scorer=Outcome.Scorer.TRANSFORMER,
        report={},
        complete=False,
        digest=f"{weights_digest(folder)}/{event}",
    )
    for path in (folder / name for name in (*transformer.FILES, transformer.INT8)):
        if path.exists():
            with path.open("rb") as file:
                for content in iter(partial(file.read, _PART_BYTES), b""):
                    model.parts.create(name=path.name, content=content)
    return model


def patients_behind(outcome: Outcome, digest: str) -> set[int]:
    """Whom a model learned from, if it was trained in this study, saved, and brought back."""
    same = TrainedModel.objects.filter(outcome__study=outcome.study_id, digest__startswith=digest)
    return set(same.exclude(patients=None).values_list("patients", flat=True)) if digest else set()


@transaction.atomic
def adopt(
    model: TrainedModel, report: dict[str, Any], patients: Iterable[int], by: User | None
) -> None:
    """Makes it its outcome's scorer."""
    outcome = model.outcome
    model.report, model.complete = report, True
    model.save()
    model.patients.set(patients)
    Outcome.objects.filter(pk=outcome.pk).update(scorer=model.scorer)
    action = "model.trained" if model.was_trained else "model.loaded"
    audit.log(outcome.study, action, by=by, outcome=outcome.key, model=model.pk, **report)


def _pieces(model: TrainedModel, name: str) -> Iterator[bytes]:
    for pk in model.parts.filter(name=name).order_by("id").values_list("id", flat=True):
        yield bytes(ModelPart.objects.get(pk=pk).content)


def part(model: TrainedModel, name: str) -> bytes:
    return b"".join(_pieces(model, name))


@contextmanager
def unpacked(model: TrainedModel) -> Iterator[Path]:
    with scratch_folder() as folder:
        for name in transformer.FILES:
            with (folder / name).open("wb") as file:
                file.writelines(_pieces(model, name))
        yield folder


def save_model(*, outcome: Outcome, scorer: str, out: IO[bytes], by: User | None) -> None:
    """A transformer is saved as its Hugging Face folder, in a ZIP."""
    model = latest_model(outcome, scorer)
    if model is None:
        raise Refusal(f"'{outcome.name}' has no {scorer} scorer.")
    audit.log(outcome.study, "model.saved", by=by, outcome=outcome.key, model=model.pk)
    if scorer == Outcome.Scorer.LINEAR:
        out.write(model.content)
        return
    with zipfile.ZipFile(out, "w") as archive:
        for name in transformer.FILES:
            with archive.open(name, "w", force_zip64=True) as file:
                file.writelines(_pieces(model, name))
