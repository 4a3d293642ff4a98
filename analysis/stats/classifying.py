"""What every way of classifying patients shares: enough labels, and an honest test."""

from collections.abc import Callable, Generator, Iterator
from typing import Protocol

import numpy as np
from sklearn.model_selection import StratifiedKFold

from analysis.stats.design import Bools, Floats, Ints

FOLDS = 10
INNER_FOLDS = 5


class Unfit(Exception):
    """The data cannot support the method. The message is for a clinician."""


class Classifier(Protocol):
    """A patient is a case if their probability is at least the cut-off."""

    @property
    def cutoff(self) -> float: ...

    def probabilities(self, counts: Floats) -> Floats: ...


def check_labels(labels: Bools, least: int = FOLDS) -> None:
    """A single fit asks for fewer than the message does, since it may be given only nine folds."""
    cases, others = int(labels.sum()), int((~labels).sum())
    if min(cases, others) < least:
        raise Unfit(
            f"Training and testing a model needs at least {FOLDS} patients labelled as cases and "
            f"{FOLDS} labelled as not cases. So far there are {cases} and {others}. "
            "Label more charts."
        )


def inner_folds(labels: Bools) -> Iterator[tuple[Ints, Ints]]:
    """Folds for a fit to tune itself on. They are fixed, so the same data give the same model."""
    check_labels(labels, INNER_FOLDS)
    return _folds(labels, INNER_FOLDS, seed=0)


def held_out(
    fit: Callable[[Floats, Bools], Classifier], counts: Floats, labels: Bools, seed: int
) -> Generator[float, None, tuple[Floats, Bools]]:
    """Each patient's probability and class, by a model and a cut-off that never saw them."""
    check_labels(labels)
    probabilities, is_case = np.empty(len(labels)), np.empty(len(labels), dtype=bool)
    for done, (train, test) in enumerate(_folds(labels, FOLDS, seed), 1):
        model = fit(counts[train], labels[train])
        probabilities[test] = model.probabilities(counts[test])
        is_case[test] = probabilities[test] >= model.cutoff
        yield done / FOLDS
    return probabilities, is_case


def _folds(labels: Bools, folds: int, seed: int) -> Iterator[tuple[Ints, Ints]]:
    # scikit-learn's own seeds stop at 32 bits.
    state = np.random.RandomState(np.random.PCG64(seed))
    yield from StratifiedKFold(folds, shuffle=True, random_state=state).split(labels, labels)
