"""The job that gives an outcome a trained scorer."""

import zipfile
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

from screening import model_files
from screening.cores import free_cores
from screening.examples import examples_of
from screening.learning import evaluation, linear
from screening.learning.evaluation import Example, TooFew
from screening.learning.linear import LinearModel
from screening.learning.transformer import Unusable, sources
from screening.models import TrainedModel
from screening.training import check_transformer_is_installed
from studies.importing.files import unpacking
from studies.importing.uploads import discard_upload, only_file
from studies.jobs import Progress, Work, with_step
from studies.models import Job, Outcome
from studies.refusal import Refusal

# The model, what is known about it, and the patients that it learned from.
Made = tuple[TrainedModel, dict[str, Any], set[int]]


def train(job: Job) -> Work:
    options = job.options
    outcome = job.study.outcomes.get(key=options["outcome"])
    step = f"Training for {outcome.name}"
    yield Progress(step, 0)
    path = only_file(Path(options["path"])) if "path" in options else None
    try:
        if path and not path.exists():
            raise Refusal("The model's file is no longer there. Give it again.")
        if path and path.is_file() and _is_linear(path):
            model, report, patients = _loaded_linear(outcome, path)
        elif path or options.get("scorer") == Outcome.Scorer.TRANSFORMER:
            check_transformer_is_installed()
            with free_cores() as cores, model_files.scratch_folder() as scratch:
                made = yield from _transformer(outcome, options, path, scratch, cores, step)
            model, report, patients = made
        else:
            model, report, patients = yield from _linear(outcome, step)
    except (TooFew, Unusable) as error:
        raise Refusal(str(error)) from None
    model_files.adopt(model, report, patients, job.by)
    if path:
        discard_upload(Path(options["path"]))
    done = f"'{outcome.name}' now uses this scorer. Screen the notes next."
    return "\n".join([*_in_words(report), done])


def _is_linear(file: Path) -> bool:
    """Both kinds of scorer are saved as a ZIP, so any other file is refused."""
    with unpacking(sources.NOT_A_MODEL), zipfile.ZipFile(file) as archive:
        return "weights.npy" in archive.namelist()


def _loaded_linear(outcome: Outcome, path: Path) -> Made:
    with path.open("rb") as file:
        content = file.read(linear.MAX_BYTES)
    try:
        LinearModel.from_bytes(content)
    except ValueError as error:
        raise Refusal(str(error)) from None
    model = model_files.new_linear(outcome, content)
    return model, {}, model_files.patients_behind(outcome, model.digest)


def _patients(examples: Sequence[Example]) -> set[int]:
    return {each.patient for each in examples}


def _linear(outcome: Outcome, step: str) -> Generator[Progress, None, Made]:
    """Reports on held-out patients, and then learns from all the labels."""
    examples = examples_of(outcome)
    evaluation.check_enough(examples)
    scores = yield from with_step(step, evaluation.cross_validated(examples, LinearModel.fit))
    report = evaluation.sizes(examples) | evaluation.held_out_report(examples, scores)
    content = evaluation.fitted_on(examples, LinearModel.fit).to_bytes()
    return model_files.new_linear(outcome, content), report, _patients(examples)


def _transformer(
    outcome: Outcome, options: dict[str, Any], path: Path | None, out: Path, cores: int, step: str
) -> Generator[Progress, None, Made]:
    examples, as_is = examples_of(outcome), options["as_is"]
    if as_is is None:
        as_is = not examples or bool(path and path.is_file())
    if not as_is:
        evaluation.check_enough(examples)
    yield Progress(f"{step}: getting the model", 0)
    from screening.learning.transformer.classifier import Classifier, use_cores
    from screening.learning.transformer.finetuning import fine_tune

    if path is None:
        source = sources.from_hub(options["name"], may_download=options["may_download"])
    else:
        with unpacking(sources.NOT_A_MODEL):
            source = path if path.is_dir() else sources.from_zip(path, out / "given")
    use_cores(cores)
    report: dict[str, Any] = {"source": options["name"]}
    patients = model_files.patients_behind(outcome, model_files.weights_digest(source))
    if as_is:
        classifier = Classifier(source, options["label"])
        report["event"] = classifier.event_name
    else:
        tuning = fine_tune(
            lambda: Classifier(source, options["label"], to_train=True), examples, outcome.seed
        )
        classifier, found = yield from with_step(step, tuning)
        report |= evaluation.sizes(examples) | found
        patients |= _patients(examples)
    yield Progress(f"{step}: making the int8 form", 0)
    classifier.save(out)
    classifier.save_int8(out)
    return model_files.new_transformer(outcome, out, classifier.event), report, patients


def _in_words(report: dict[str, Any]) -> list[str]:
    if "event" in report:
        return [f"The model is used as it is. Its label '{report['event']}' stands for the event."]
    if "auc" not in report:
        return []
    return [
        f"Trained on {report['passages']:,} passages of {report['patients']:,} patients.",
        f"On held-out patients: average precision {report['average_precision']:.2f}, "
        f"AUC {report['auc']:.2f}.",
        *(
            f"Threshold {each['threshold']:g}: finds {each['sensitivity']:.0%} of the passages "
            f"labelled 1, and {each['ppv']:.0%} of its flags are right."
            for each in report["thresholds"]
        ),
    ]
