"""An entropy decision tree, pruned until a clinician can read it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeClassifier

from analysis.stats.classifying import inner_folds
from analysis.stats.design import Bools, Floats

DEPTH = 4
SMALLEST_LEAF = 2
NO_RULE = (
    "No question about these features did better than giving every patient the same answer. "
    "Add features or label more charts."
)


@dataclass(frozen=True)
class Node:
    """Asks "is this feature at least that?" and names the next node. A leaf has only its counts."""

    feature: int | None
    at_least: float
    no: int
    yes: int
    cases: int
    patients: int


@dataclass(frozen=True)
class Tree:
    # The root is first, and every node comes before those that it leads to.
    nodes: list[Node]
    cutoff: float = 0.5
    note: str = ""

    def probabilities(self, counts: Floats) -> Floats:
        """The share of cases among the labelled patients in each patient's leaf."""
        place = np.zeros(len(counts), dtype=int)
        for index, node in enumerate(self.nodes):
            if node.feature is not None:
                here = place == index
                yes = counts[here, node.feature] >= node.at_least
                place[here] = np.where(yes, node.yes, node.no)
        return np.array([node.cases / node.patients for node in self.nodes])[place]


def fit(counts: Floats, labels: Bools) -> Tree:
    folds = inner_folds(labels)
    # From the dearest down, so that of equally good trees the smallest wins.
    prices = np.geomspace(len(labels), 0.5, 30)
    errors = np.zeros(len(prices))
    for train, test in folds:
        grown, unseen = _grow(counts[train], labels[train]), counts[test]
        trees = (Tree(_prune(grown, price)) for price in prices)
        errors += [np.sum((t.probabilities(unseen) >= t.cutoff) != labels[test]) for t in trees]
    nodes = _prune(_grow(counts, labels), prices[errors.argmin()])
    return Tree(nodes, note="" if len(nodes) > 1 else NO_RULE)


def _leaf(cases: int, patients: int) -> Node:
    return Node(None, 0.0, 0, 0, cases, patients)


def _grow(counts: Floats, labels: Bools) -> list[Node]:
    if not counts.size:
        return [_leaf(int(labels.sum()), len(labels))]
    # scikit-learn rounds to 32 bits, which could merge values. Ranks split alike and survive it.
    ranks = rankdata(counts, method="dense", axis=0)
    model = DecisionTreeClassifier(
        criterion="entropy", max_depth=DEPTH, min_samples_leaf=SMALLEST_LEAF, random_state=0
    ).fit(ranks, labels)
    reached, shape = model.decision_path(ranks).toarray().T.astype(bool), model.tree_
    nodes = [_leaf(int(labels[rows].sum()), int(rows.sum())) for rows in reached]
    for index in np.flatnonzero(shape.children_left > 0):
        feature, no, yes = (
            int(each[index]) for each in (shape.feature, shape.children_left, shape.children_right)
        )
        at_least = float(counts[reached[yes], feature].min())
        nodes[index] = replace(nodes[index], feature=feature, at_least=at_least, no=no, yes=yes)
    return nodes


def _prune(grown: list[Node], price: float) -> list[Node]:
    """The tree with the least sum of its errors and a price for each leaf.

    scikit-learn prunes by entropy, which keeps questions whose answers lead to the same class, and
    it would grow the tree again for every price.
    """

    def best(node: Node, place: int) -> tuple[float, list[Node]]:
        cost = min(node.cases, node.patients - node.cases) + price
        if node.feature is not None:
            no_cost, no = best(grown[node.no], place + 1)
            yes_place = place + 1 + len(no)
            yes_cost, yes = best(grown[node.yes], yes_place)
            if no_cost + yes_cost < cost:
                return no_cost + yes_cost, [replace(node, no=place + 1, yes=yes_place), *no, *yes]
        return cost, [_leaf(node.cases, node.patients)]

    return best(grown[0], 0)[1]
