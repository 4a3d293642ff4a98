"""Adaptive LASSO logistic regression, chosen by BIC, and its .632 bootstrap AUC.

docs/phenotype-methods.md gives the seven steps. The path is solved here, since scikit-learn's L1
solvers either penalise the intercept or take seconds over it.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import ThreadpoolController

from analysis.stats.classifying import Unfit, check_labels, inner_folds
from analysis.stats.design import Bools, Floats, Ints
from analysis.stats.estimate import Estimate
from analysis.stats.intervals import TINY, beta

RARE = 0.1
RIDGE = 0.01
PENALTIES = np.geomspace(1, 1e-3, 50)
ZERO = 1e-8
MOST_STEPS = 500
# Made once, as it looks through every library that is loaded.
_THREADS = ThreadpoolController()

NO_FEATURES = (
    f"No feature both varies and is present in at least {RARE:.0%} of the labelled patients, "
    "so the model calls nobody a case. Add commoner features."
)
NONE_SELECTED = (
    "No feature told cases from other patients well enough to be kept, so the model calls nobody "
    "a case. Add features or label more charts."
)
SEPARATED = (
    "The model separates the labelled patients perfectly, so the size of its coefficients means "
    "little. Judge it on held-out patients, and check that no feature restates the label."
)


@dataclass(frozen=True)
class Lasso:
    selected: list[int]
    # For each selected column, per unit of log(1 + count), and per standard deviation of that.
    coefficients: list[float]
    standardised: list[float]
    intercept: float
    # Columns that were rare or constant.
    dropped: list[int]
    cutoff: float = 1.0
    note: str = ""

    def probabilities(self, counts: Floats) -> Floats:
        logs = np.log1p(counts[:, self.selected])
        # Unlike a matrix product, this rounds every row alike, so like patients tie exactly.
        return np.asarray(expit(self.intercept + (logs * self.coefficients).sum(axis=1)))


@dataclass(frozen=True)
class Bootstrap:
    apparent: float
    out_of_bag: float
    auc_632: Estimate


def fit(counts: Floats, labels: Bools, specificity: float = 0.95) -> Lasso:
    folds = inner_folds(labels)
    model = _model(counts, labels)
    if not model.selected:
        usable = len(model.dropped) < counts.shape[1]
        return replace(model, note=NONE_SELECTED if usable else NO_FEATURES)
    seen, unseen = model.probabilities(counts), np.empty(len(labels))
    for train, test in folds:
        unseen[test] = _model(counts[train], labels[train]).probabilities(counts[test])
    # A model flatters the patients it was fitted on, so the unseen scores usually decide. The seen
    # ones keep the cut-off from falling just under a score that many patients share.
    # Weibull's quantile is the one that a new patient falls under with the stated probability.
    cutoff = np.quantile([seen[~labels], unseen[~labels]], specificity, axis=1, method="weibull")
    note = SEPARATED if seen[labels].min() > seen[~labels].max() else ""
    return replace(model, cutoff=float(cutoff.max()) + TINY, note=note)


def bootstrap_auc(
    counts: Floats, labels: Bools, seed: int, replicates: int = 100
) -> Generator[float, None, Bootstrap]:
    check_labels(labels)
    size = len(labels)
    draws = np.random.default_rng(seed).multinomial(size, np.full(size, 1 / size), replicates)
    return (yield from bootstrap_over(counts, labels, draws))


def bootstrap_over(counts: Floats, labels: Bools, draws: Ints) -> Generator[float, None, Bootstrap]:
    """Each row of `draws` says how often each patient is drawn."""
    areas = []
    for done, drawn in enumerate(draws, 1):
        bag, out = np.repeat(np.arange(len(labels)), drawn), drawn == 0
        if all(0 < labels[part].sum() < len(labels[part]) for part in (bag, out)):
            areas.append(_auc(_model(counts[bag], labels[bag]), counts[out], labels[out]))
        yield done / len(draws)
    if not areas:
        raise Unfit("No resample left both a case and another patient to test on. Use more.")
    apparent, out_of_bag = _auc(_model(counts, labels), counts, labels), float(np.mean(areas))
    value, spread = 0.368 * apparent + 0.632 * out_of_bag, float(np.std(areas))
    if spread < TINY:
        # With no spread to go by, an area is as uncertain as a proportion of the scarcer class.
        estimate = beta(value, None, int(min(labels.sum(), (~labels).sum())))
    else:
        estimate = beta(value, spread, value * (1 - value) / spread**2)
    return Bootstrap(apparent, out_of_bag, estimate)


def _auc(model: Lasso, counts: Floats, labels: Bools) -> float:
    return float(roc_auc_score(labels, model.probabilities(counts)))


def _model(counts: Floats, labels: Bools) -> Lasso:
    """The seven steps, with no cut-off."""
    usable = ((counts > 0).mean(axis=0) >= RARE) & (np.ptp(counts, axis=0) > ZERO)
    logs = np.log1p(counts[:, usable])
    mean, sd = logs.mean(axis=0), logs.std(axis=0)
    z = (logs - mean) / sd
    # The matrices are small, and on a busy machine BLAS threads mostly wait for one another.
    with _THREADS.limit(limits=1, user_api="blas"):
        weights = abs(_ridge(z, labels)) * _is_first_copy(z)
        best = _least_bic(z * weights, labels)
    kept = abs(best[1:]) >= ZERO
    slopes = (best[1:] * weights)[kept]
    return Lasso(
        selected=np.flatnonzero(usable)[kept].tolist(),
        coefficients=(slopes / sd[kept]).tolist(),
        standardised=slopes.tolist(),
        intercept=float(best[0] - slopes @ (mean / sd)[kept]),
        dropped=np.flatnonzero(~usable).tolist(),
    )


def _ridge(z: Floats, labels: Bools) -> Floats:
    if not z.size:
        return np.empty(0)
    model = LogisticRegression(C=1 / (RIDGE * len(labels)), tol=1e-6, max_iter=5000)
    return np.asarray(model.fit(z, labels).coef_[0])


def _is_first_copy(z: Floats) -> Bools:
    """Copies of a column fit equally well in any mix, and BIC would charge for each of them."""
    fingerprints = abs(np.random.default_rng(0).normal(size=len(z)) @ z).round(9)
    return np.isin(np.arange(z.shape[1]), np.unique(fingerprints, return_index=True)[1])


def _least_bic(x: Floats, labels: Bools) -> Floats:
    least, best = math.inf, np.empty(0)
    for _, bic, solution in _path(x, labels):
        if bic < least:
            least, best = bic, solution
        # The rest of the path is the slow part. To win, it would have to shed a third of its
        # features as the penalty falls, and fit perfectly too.
        if math.log(len(labels)) * np.count_nonzero(solution[1:]) > 1.5 * least:
            break
    return best


def _path(x: Floats, labels: Bools) -> Iterator[tuple[float, float, Floats]]:
    """Each penalty from the greatest down, its BIC, and its intercept followed by its slopes."""
    size, share = len(labels), float(labels.mean())
    rows = np.ascontiguousarray(np.vstack([np.ones(size), x.T]))
    solution = np.zeros(len(rows))
    solution[0] = math.log(share / (1 - share))
    greatest = abs((labels - share) @ x).max(initial=0) / size
    for penalty in greatest * PENALTIES:
        solution = _solve(rows, labels, penalty, solution)
        terms = np.count_nonzero(abs(solution[1:]) >= ZERO)
        yield penalty, 2 * size * _loss(solution @ rows, labels) + math.log(size) * terms, solution


def _loss(odds: Floats, labels: Bools) -> float:
    """Minus the mean log-likelihood of these log odds."""
    return float(np.logaddexp(0, np.where(labels, -odds, odds)).sum()) / len(labels)


def _solve(rows: Floats, labels: Bools, penalty: float, start: Floats) -> Floats:
    """Newton's method on the slopes that are not zero, where fixed signs make the penalty smooth.

    A slope joins them when its gradient outweighs the penalty, and leaves when it reaches zero.
    """
    solution, odds = start.copy(), start @ rows
    for _ in range(MOST_STEPS):
        fitted = expit(odds)
        gradient = rows @ (fitted - labels) / len(labels)
        joining = (solution == 0) & (abs(gradient) > penalty + ZERO)
        signs = np.sign(np.where(joining, -gradient, solution))
        signs[0] = 0
        active = np.append(0, np.flatnonzero(signs))
        x, now, signs = rows[active], solution[active], signs[active]
        pull = gradient[active] + penalty * signs
        if abs(pull).max() < ZERO:
            break
        scaled = x * np.sqrt(fitted * (1 - fitted) / len(labels))
        step = _newton_step(scaled @ scaled.T, pull, signs * (now == 0))
        room = np.divide(-now, step, out=np.full(len(now), np.inf), where=step * signs < 0)
        length, move = min(1, room.min()), step @ x
        ceiling, cost = _loss(odds, labels) + TINY, penalty * (signs @ step)
        while _loss(odds + length * move, labels) + length * cost > ceiling:
            length /= 2
        solution[active] = np.where(room <= length, 0, now + length * step)
        odds = odds + length * move
    return solution


def _newton_step(curvature: Floats, pull: Floats, joining: Floats) -> Floats:
    """`joining` has the sign of each slope that starts at zero. None may move against its sign."""
    # Collinear features would leave the step undefined.
    curvature = curvature + TINY * np.eye(len(pull))
    step = np.asarray(np.linalg.solve(curvature, -pull), dtype=float)
    while (step * joining < 0).any():
        free = (step * joining > 0) | (joining == 0)
        step = np.zeros(len(pull))
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], -pull[free])
    return step
