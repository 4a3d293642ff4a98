"""A linear scorer that discards plain negatives, so that a slow scorer sees only the rest."""

from collections.abc import Generator, Sequence
from itertools import compress

import numpy as np

from screening.learning import evaluation
from screening.learning.evaluation import Example
from screening.learning.linear import LinearModel
from screening.scorers import TextScores

# The cut-off is half the held-out score that all but this share of the positives reach.
_SHARE_BELOW = 0.0025


def fit_gate(examples: Sequence[Example]) -> Generator[float, None, tuple[LinearModel, float]]:
    """The scorer and its cut-off. Yields the share done."""
    evaluation.check_enough(examples)
    scores = yield from evaluation.cross_validated(examples, LinearModel.fit)
    positives = list(compress(scores, (each.label for each in examples)))
    cutoff = float(np.quantile(positives, _SHARE_BELOW, method="lower")) / 2
    return evaluation.fitted_on(examples, LinearModel.fit), cutoff


def cascade(gate: LinearModel, cutoff: float, slow: TextScores) -> TextScores:
    """A discarded passage scores 0."""

    def scores(texts: Sequence[str]) -> list[float]:
        passes = [score >= cutoff for score in gate.scores(texts)]
        given = iter(slow(list(compress(texts, passes))))
        return [next(given) if each else 0.0 for each in passes]

    return scores
