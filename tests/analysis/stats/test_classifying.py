from dataclasses import dataclass

import numpy as np
import pytest

from analysis.stats import lasso, tree
from analysis.stats.classifying import Unfit, held_out


def finish(steps):
    """What a generator returns, after checking that its shares done only rise."""
    shares = [0]
    while True:
        try:
            shares.append(next(steps))
        except StopIteration as stop:
            return stop.value
        assert shares[-2] < shares[-1] <= 1


def patients(size, features=8, seed=0):
    """Cases have more of the first two features."""
    rng = np.random.default_rng(seed)
    labels = rng.random(size) < 0.4
    return rng.poisson(1 + 2 * np.outer(labels, np.arange(features) < 2)).astype(float), labels


@dataclass
class Memory:
    seen: np.ndarray
    cutoff: float

    def probabilities(self, counts):
        assert not np.isin(counts, self.seen).any()
        return counts[:, 0] / 100


def test_each_patient_is_judged_by_the_model_and_cutoff_of_a_fold_without_them():
    counts, labels, models = np.arange(50.0)[:, None], np.arange(50) < 10, []

    def fit(counts, labels):
        assert labels.sum() == 9
        models.append(Memory(counts, cutoff=len(models) % 2))
        return models[-1]

    probabilities, is_case = finish(held_out(fit, counts, labels, seed=2**40))
    assert probabilities.tolist() == (counts[:, 0] / 100).tolist()
    assert (len(models), is_case.sum()) == (10, 25)


@pytest.mark.parametrize("fit", [lasso.fit, tree.fit])
@pytest.mark.parametrize(("cases", "others"), [(0, 0), (0, 30), (30, 0), (4, 30)])
def test_too_few_labels_are_refused_with_their_counts(fit, cases, others):
    labels = np.arange(cases + others) < cases
    with pytest.raises(Unfit, match=f"at least 10 .* {cases} and {others}"):
        fit(np.ones((len(labels), 2)), labels)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fit", [lasso.fit, tree.fit])
def test_ten_of_each_class_are_enough_and_nine_are_not(fit):
    labels = np.arange(20) < 10
    counts = labels[:, None] * 3.0
    assert finish(held_out(fit, counts, labels, 1))[1].tolist() == labels.tolist()
    with pytest.raises(Unfit):
        finish(held_out(fit, counts[1:], labels[1:], 1))
