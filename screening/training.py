"""Training a scorer on an outcome's labels, or taking one from another site."""

import random
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from django.db import transaction

from screening.models import TrainedModel
from screening.text.passages import cut
from screening.texts import with_text
from studies import audit
from studies.jobs import Progress, Work, start_job
from studies.models import Job, Note, Outcome, User
from studies.refusal import Refusal

if TYPE_CHECKING:
    from screening.learning.evaluation import Example

# The learning modules are imported where they are used: scikit-learn takes a second to load.

MOST_NEGATIVES = 100_000
MAX_MODEL_BYTES = 20 * 2**20
PRIVACY = "A model trained on notes may hold patient text. Treat its file as patient data."


def _examples(outcome: Outcome) -> "list[Example]":
    """A note labelled 0 gives each of its passages. One labelled 1 is one example, whole."""
    from screening.learning.evaluation import Example

    labels = outcome.labels.filter(source__published=True, note__isnull=False)
    by_note = defaultdict(list)
    for note, *label in labels.order_by("id").values_list("note", "start", "end", "value"):
        by_note[note].append(label)
    found: dict[Example, None] = {}  # a patient's copies count once
    for note, patient, text in with_text(
        Note.objects.filter(id__in=labels.values("note")), "id", "patient"
    ):
        marked = [
            (start, end)
            for start, end, value in by_note[note]
            if value and start is not None and end
        ]
        for start, end, value in by_note[note]:
            if start is not None:
                spans = [(start, end)]
            elif value:
                spans = [] if marked else [(0, len(text))]
            else:
                spans = [s for s in cut(text) if not any(a < s[1] and s[0] < b for a, b in marked)]
            found.update(
                (Example(text[a:b], bool(value), patient), None)
                for a, b in spans
                if text[a:b].strip()
            )
    negatives = [each for each in found if not each.label]
    kept = random.Random(outcome.seed).sample(negatives, min(len(negatives), MOST_NEGATIVES))
    return [each for each in found if each.label] + kept


def start_training(*, outcome: Outcome, by: User | None) -> Job:
    return start_job(study=outcome.study, kind=Job.Kind.TRAIN, by=by, outcome=outcome.key)


def train(*, outcome: Outcome, by: User | None) -> Work:
    """Reports on held-out patients, and then learns from all the labels."""
    from screening.learning import evaluation
    from screening.learning.linear import LinearModel

    step = f"Training for {outcome.name}"
    yield Progress(step, 0)
    examples = _examples(outcome)
    if reason := evaluation.shortfall(examples):
        raise Refusal(f"{reason} Import labels that name notes or passages.")
    scores = [0.0] * len(examples)
    for n, (training, held_out) in enumerate(evaluation.folds(examples), 1):
        if len({each.label for each in training}) < 2:
            raise Refusal("The labels come from too few patients to hold any of them out.")
        fold = evaluation.fitted_on(training, LinearModel.fit)
        for position, score in zip(
            held_out, fold.scores([examples[i].text for i in held_out]), strict=True
        ):
            scores[position] = score
        yield Progress(step, n / (evaluation.FOLDS + 1))
    report = evaluation.held_out_report(examples, scores)
    content = evaluation.fitted_on(examples, LinearModel.fit).to_bytes()
    _adopt(outcome, content, report, {each.patient for each in examples}, by)
    lines = [
        f"Trained on {report['passages']:,} passages of {report['patients']:,} patients.",
        f"On held-out patients: average precision {report['average_precision']:.2f}, "
        f"AUC {report['auc']:.2f}.",
        *(
            f"Threshold {each['threshold']:g}: finds {each['sensitivity']:.0%} of the passages "
            f"labelled 1, and {each['ppv']:.0%} of its flags are right."
            for each in report["thresholds"]
        ),
    ]
    return "\n".join([*lines, f"'{outcome.name}' now uses this scorer. Screen the notes next."])


def load_model(*, outcome: Outcome, content: bytes, by: User | None) -> None:
    from screening.learning.linear import LinearModel

    try:
        LinearModel.from_bytes(content)
    except ValueError as error:
        raise Refusal(str(error)) from None
    _adopt(outcome, content, {}, (), by)


def saved_model(*, outcome: Outcome, by: User | None) -> bytes:
    model = outcome.trained.order_by("id").last()
    if model is None:
        raise Refusal(f"'{outcome.name}' has no trained scorer.")
    audit.log(outcome.study, "model.saved", by=by, outcome=outcome.key, model=model.pk)
    return bytes(model.content)


@transaction.atomic
def _adopt(
    outcome: Outcome,
    content: bytes,
    report: dict[str, Any],
    patients: Iterable[int],
    by: User | None,
) -> None:
    model = TrainedModel.objects.create(
        outcome=outcome, scorer=Outcome.Scorer.LINEAR, content=content, report=report
    )
    model.patients.set(patients)
    Outcome.objects.filter(pk=outcome.pk).update(scorer=model.scorer)
    action = "model.trained" if report else "model.loaded"
    audit.log(outcome.study, action, by=by, outcome=outcome.key, model=model.pk, **report)
