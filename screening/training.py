"""The labels to train on, and asking for a scorer to be trained, or taken from elsewhere."""

import re
from pathlib import Path

from screening.learning import transformer
from studies.importing.uploads import name_of
from studies.jobs import start_job
from studies.models import Job, Outcome, Sample, User
from studies.refusal import Refusal
from studies.truth import charts_of

_HUB_NAME = re.compile(r"(?:\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)
NEEDS_THE_EXTRA = (
    "The transformer scorer is an optional extra, which is not installed here. "
    "In Chartsift's folder, run: pip install -c constraints.txt '.[transformer]'"
)


def check_transformer_is_installed() -> None:
    if not transformer.is_installed():
        raise Refusal(NEEDS_THE_EXTRA)


def training_labels(outcome: Outcome) -> list[tuple[int, int, int, bool]]:
    """Each as note, start, end and value, with an end of 0 for a whole note.

    No patient of a validation sample is among them.
    """
    kept_apart = outcome.samples.filter(purpose=Sample.Purpose.VALIDATION)
    imported = outcome.labels.filter(source__published=True, note__isnull=False)
    rows = imported.exclude(patient__sampled__sample__in=kept_apart).order_by("id")
    labels = [
        (note, start or 0, end or 0, value)
        for note, start, end, value in rows.values_list("note", "start", "end", "value")
    ]
    for sample in outcome.samples.filter(purpose=Sample.Purpose.TRAINING):
        for note in (note for chart in charts_of(sample, outcome) for note in chart.notes):
            if note.readings and note.value is not None:
                labels += [(note.id, 0, 0, False), *((note.id, *m, True) for m in note.marks)]
    return labels


def start_training(
    *,
    outcome: Outcome,
    by: User | None,
    scorer: str = Outcome.Scorer.LINEAR,
    model: str | Path = "",
    as_is: bool | None = None,
    label: str = "",
    may_download: bool = False,
) -> Job:
    """`model` is a name on Hugging Face, or a Path to a folder or to a saved scorer.

    With `as_is` unset, a file is used as it is, and so is any model where there are no labels.
    """
    source = {}
    if isinstance(model, Path):
        source = {"path": str(model.resolve()), "name": name_of(model.resolve())}
    elif scorer == Outcome.Scorer.TRANSFORMER:
        check_transformer_is_installed()
        source = {"name": model.strip() or transformer.DEFAULT_MODEL}
        if not _HUB_NAME.fullmatch(source["name"]):
            raise Refusal(f"A model's name on Hugging Face looks like {transformer.QUICK_MODEL}.")
    elif model or as_is or label:
        raise Refusal("Only the transformer scorer starts from a model with a name.")
    return start_job(
        study=outcome.study,
        kind=Job.Kind.TRAIN,
        by=by,
        outcome=outcome.key,
        scorer=scorer,
        as_is=as_is,
        label=label.strip(),
        may_download=may_download,
        **source,
    )
