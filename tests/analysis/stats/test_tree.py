import json
from dataclasses import asdict

import numpy as np
import pytest

from analysis.stats import tree
from analysis.stats.tree import Node
from tests.analysis.stats.test_classifying import patients

pytestmark = pytest.mark.filterwarnings("error")


def test_a_plain_rule_is_found_among_noise():
    counts, _ = patients(400)
    labels = (counts[:, 0] >= 2) & (counts[:, 3] >= 1)
    labels[::40] ^= True
    asked = [(n.feature, n.at_least) for n in tree.fit(counts, labels).nodes if n.no]
    assert asked == [(0, 2), (3, 1)]


@pytest.mark.parametrize("low", [0, 2**30])
def test_a_question_names_the_smallest_value_on_its_yes_side(low):
    labels = np.arange(20) < 8
    model = tree.fit(low + labels[:, None] * 5.0, labels)
    assert model.nodes[0] == Node(0, low + 5, 1, 2, 8, 20)
    assert model.probabilities(low + np.array([[4.9], [5]])).tolist() == [0, 1]


@pytest.mark.parametrize("seed", range(8))
def test_the_drawn_tree_is_short_and_is_the_rule_that_is_applied(seed):
    counts, labels = patients(300, seed=seed)
    model = tree.fit(counts, labels)
    json.dumps(asdict(model), allow_nan=False)

    def classes(node, rows, depth):
        assert (node.cases, node.patients) == (labels[rows].sum(), rows.sum())
        if node.feature is None:
            assert depth <= 4
            assert set(model.probabilities(counts[rows])) == {node.cases / node.patients}
            return {node.cases / node.patients >= model.cutoff}
        yes = counts[:, node.feature] >= node.at_least
        assert counts[rows & yes, node.feature].min() == node.at_least
        below = classes(model.nodes[node.no], rows & ~yes, depth + 1)
        below |= classes(model.nodes[node.yes], rows & yes, depth + 1)
        assert below == {True, False}
        return below

    classes(model.nodes[0], np.ones(300, dtype=bool), 0)


@pytest.mark.parametrize("features", [0, 2])
def test_useless_features_give_one_leaf_and_a_note(features):
    model = tree.fit(np.ones((30, features)), np.arange(30) < 10)
    assert (model.nodes, model.note) == ([Node(None, 0, 0, 0, 10, 30)], tree.NO_RULE)
