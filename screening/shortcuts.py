"""Deciding whether a transformer's run may use int8 and the cascade, by trying them on a sample."""

import math
import random
from collections.abc import Generator, Sequence

from screening.cores import free_cores
from screening.engines import Engine, digest
from screening.examples import examples_of
from screening.learning import transformer
from screening.learning.cascade import cascade, fit_gate
from screening.learning.evaluation import Example, TooFew
from screening.learning.linear import LinearModel
from screening.models import Run, Shortcuts, TrainedModel
from screening.retention import ENOUGH, Checked, kept_at
from screening.scorers import Learned, Scorer, TextScores
from screening.text.passages import cut
from screening.texts import with_text
from studies.batches import batched
from studies.jobs import Progress, with_step
from studies.models import Note, Study

MOST_NOTES, MOST_PASSAGES = 10_000, 20_000
FLAGS_WANTED, FEWEST_FLAGS_FOR_A_CASCADE = 300, 30
# The full model scores the first of the sample, and after those whatever int8 puts no further
# than this below the threshold, in log odds. Int8 is given up if it is ever that far out.
_SCORED_IN_FULL, _MARGIN = 200, 3.0
# Int8 leaves to the full model what is this close to the threshold, in log odds.
_CLOSE = 1.0
_AT_A_TIME = 200

Steps = Generator[Progress, None, list[Checked]]


def shortcuts_of(run: Run) -> Generator[Progress, None, Shortcuts]:
    """Chosen once for a run."""
    if chosen := Shortcuts.objects.filter(run=run).first():
        return chosen
    with free_cores() as cores:
        return (yield from _choose(run, cores))


def _model_of(run: Run) -> TrainedModel:
    return TrainedModel.objects.defer("content").get(pk=run.recipe["model"])


def _engines(model: TrainedModel, threshold: float, cores: int) -> tuple[TextScores, TextScores]:
    """With int8, and without."""
    quick, full = (Engine(model, int8=int8, cores=cores).scores for int8 in (True, False))
    return _with_close_calls(quick, full, threshold), full


def transformer_scorer(run: Run, cores: int) -> Scorer:
    chosen = Shortcuts.objects.get(run=run)
    quick, full = _engines(_model_of(run), chosen.threshold, cores)
    scores = quick if chosen.int8 else full
    if chosen.gate:
        return Learned(cascade(LinearModel.from_bytes(bytes(chosen.gate)), chosen.cutoff, scores))
    return Learned(scores)


def _with_close_calls(quick: TextScores, full: TextScores, threshold: float) -> TextScores:
    def scores(texts: Sequence[str]) -> list[float]:
        given = dict(zip(texts, quick(texts), strict=True))
        close = [text for text in given if abs(_odds(given[text]) - _odds(threshold)) < _CLOSE]
        given.update(zip(close, full(close), strict=True))
        return [given[text] for text in texts]

    return scores


def _against_int8(model: TrainedModel) -> str:
    """Why it is not worth trying, if so."""
    from screening.learning.transformer.classifier import has_gpu  # slow to load

    if has_gpu():
        return "The full model runs on the GPU, which is quicker than int8."
    if not model.parts.filter(name=transformer.INT8).exists():
        return "This model has no int8 form, so it runs at full precision."
    return ""


def _choose(run: Run, cores: int) -> Generator[Progress, None, Shortcuts]:
    outcome, threshold, model = run.outcome, run.outcome.threshold, _model_of(run)
    step = f"Checking the shortcuts for {outcome.name}"
    yield Progress(step, 0)
    texts = _random_passages(outcome.study, outcome.seed)
    # The cascade learns from other passages than those that it is checked on.
    checking, teaching = texts[::2], texts[1::2]
    if "cascade" not in run.recipe:
        checking = texts[:MOST_PASSAGES]
    (quick, full), no_int8 = _engines(model, threshold, cores), _against_int8(model)
    sample = yield from _compare(checking, full if no_int8 else quick, full, threshold, step)
    kept = kept_at(threshold, sample)
    is_near = all(abs(_odds(each.full) - _odds(each.quick)) < _MARGIN for each in sample)
    chosen = Shortcuts(
        run=run, threshold=threshold, int8=not no_int8 and is_near and kept.is_enough
    )
    lines = [f"Checked on {len(sample):,} random passages, at a threshold of {threshold:g}."]
    if chosen.int8:
        lines.append(f"Int8 is used. It keeps {kept}.")
    else:
        sample = [Checked(each.full, each.full) for each in sample]
        lines.append(no_int8 or f"Int8 keeps {kept}. It strays too far, so the full model is used.")
    if "cascade" in run.recipe:
        if kept.flags < FEWEST_FLAGS_FOR_A_CASCADE:
            lines.append("The sample holds too few flags to check the cascade, so it is not used.")
        else:
            engine = quick if chosen.int8 else full
            sample = yield from _try_cascade(chosen, engine, teaching, checking, sample, lines)
    chosen.summary = " ".join(lines)
    chosen.sample = [list(each) for each in sample]
    chosen.save()
    return chosen


def _odds(score: float) -> float:
    return math.log((score + 1e-4) / (1 - score + 1e-4))


def _random_passages(study: Study, seed: int) -> list[str]:
    """Distinct passages, in random order."""
    ids = list(study.notes.in_use().order_by("id").values_list("id", flat=True))
    notes = Note.objects.filter(id__in=random.Random(seed).sample(ids, min(len(ids), MOST_NOTES)))
    drawn: dict[bytes, str] = {}
    for batch in batched(with_text(notes), max_rows=2000):
        passages = (text[start:end] for (text,) in batch for start, end in cut(text))
        drawn.update((digest(f"{seed} {passage}"), passage) for passage in passages)
        drawn = dict(sorted(drawn.items())[: 2 * MOST_PASSAGES])
    return list(drawn.values())


def _compare(
    texts: Sequence[str], quick: TextScores, full: TextScores, threshold: float, step: str
) -> Steps:
    """Goes through the passages until they hold flags enough."""
    sample: list[Checked] = []
    for batch in batched(texts, max_rows=_AT_A_TIME):
        flags = kept_at(threshold, sample).flags
        if flags >= FLAGS_WANTED:
            break
        yield Progress(step, max(flags / FLAGS_WANTED, len(sample) / len(texts)))
        given = dict(zip(batch, quick(batch), strict=True))
        near = [
            text
            for text, score in given.items()
            if len(sample) < _SCORED_IN_FULL or _odds(score) > _odds(threshold) - _MARGIN
        ]
        exact = given | dict(zip(near, full(near), strict=True))
        sample += [Checked(exact[text], given[text]) for text in batch]
    return sample


def _try_cascade(
    chosen: Shortcuts,
    engine: TextScores,
    teaching: Sequence[str],
    checking: Sequence[str],
    sample: list[Checked],
    lines: list[str],
) -> Steps:
    """The linear scorer learns from the outcome's labels and from what the transformer flags."""
    outcome, threshold = chosen.run.outcome, chosen.threshold
    step = f"Teaching the cascade for {outcome.name}"
    taught = yield from _compare(teaching, engine, engine, threshold, step)
    examples = [each for each in examples_of(outcome) if each.label] + [
        Example(text, each.full >= threshold, -n)
        for n, (text, each) in enumerate(zip(teaching, taught, strict=False))
    ]
    try:
        gate, cutoff = yield from with_step(
            f"Fitting the cascade for {outcome.name}", fit_gate(examples)
        )
    except TooFew:
        lines.append("The sample holds too few flags to teach the cascade, so it is not used.")
        return sample
    passes = [score >= cutoff for score in gate.scores(checking[: len(sample)])]
    gated = [each._replace(passes=goes) for each, goes in zip(sample, passes, strict=True)]
    kept = kept_at(threshold, gated)
    said = f"With the cascade, {sum(passes) / len(passes):.1%} of passages reach the transformer"
    if not kept.is_enough:
        lines.append(f"{said}, which keeps {kept}. That is under {ENOUGH:.0%}, so it is not used.")
        return sample
    lines.append(f"{said}, which keeps {kept}. It is used.")
    chosen.gate, chosen.cutoff = gate.to_bytes(), cutoff
    return gated
