"""How far raters agree, and how far they agree beyond chance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from statsmodels.stats.inter_rater import cohens_kappa

from analysis.stats.estimate import Estimate, cannot
from analysis.stats.intervals import TINY, f1_from, within
from analysis.stats.proportions import wilson

Category = str | int
# For each item, each rater's category, or None where that rater did not rate it.
Ratings = Sequence[Sequence[Category | None]]
_Floats = NDArray[np.float64]

NO_PAIRS = "no item was read twice"
ONE_CATEGORY = "every rating is the same"


@dataclass(frozen=True)
class Confusion:
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    f1: Estimate
    agreement: Estimate
    kappa: Estimate


def raw_agreement(ratings: Ratings) -> Estimate:
    """The share of an item's pairs of ratings that agree, averaged over items."""
    counts, _ = _counts(ratings)
    if not len(counts):
        return cannot(NO_PAIRS)
    agreed = 1 - _disagreement(counts, 1 - np.eye(counts.shape[1]))
    se = float(agreed.std()) / math.sqrt(len(agreed))
    return _share(float(agreed.mean()), se, counts.sum() / 2, len(counts))


def cohen_kappa(
    first: Sequence[Category | None],
    second: Sequence[Category | None],
    weights: Literal["linear", "quadratic"] | None = None,
) -> Estimate:
    """Weights need categories that are numbers."""
    codes, categories = _coded(list(zip(first, second, strict=True)))
    if not len(codes):
        return cannot(NO_PAIRS)
    table = np.zeros((len(categories), len(categories)))
    np.add.at(table, tuple(codes.T), 1)
    if weights is None or len(categories) == 1:
        return _cohen(table, 1 - np.eye(len(table)))
    return _cohen(table, _distances(_numbers(categories), 1 if weights == "linear" else 2))


def fleiss_kappa(ratings: Ratings) -> Estimate:
    counts, _ = _counts(ratings)
    if len(set(counts.sum(axis=1))) > 1:
        return cannot("the items were not all read the same number of times")
    return _pooled(counts, 1 - np.eye(counts.shape[1]), is_alpha=False)


def krippendorff_alpha(
    ratings: Ratings, level: Literal["nominal", "ordinal", "interval"] = "nominal"
) -> Estimate:
    """The ordinal and interval levels need categories that are numbers."""
    counts, categories = _counts(ratings)
    if level == "nominal" or len(categories) < 2:
        return _pooled(counts, 1 - np.eye(len(categories)), is_alpha=True)
    places = _numbers(categories)
    if level == "ordinal":
        totals = counts.sum(axis=0)
        places = (places[:, None] > places) @ totals + totals / 2
    return _pooled(counts, _distances(places, 2), is_alpha=True)


def confusion(tp: int, fn: int, fp: int, tn: int) -> Confusion:
    """Accuracy from the counts of a simple random sample."""

    def share(part: int, rest: int, reason: str) -> Estimate:
        return wilson(part, part + rest) if part + rest else cannot(reason)

    return Confusion(
        share(tp, fn, "nothing is truly positive"),
        share(tn, fp, "nothing is truly negative"),
        share(tp, fp, "nothing was called positive"),
        share(tn, fn, "nothing was called negative"),
        f1_from(share(tp, fp + fn, "nothing is positive")),
        share(tp + tn, fp + fn, NO_PAIRS),
        _cohen(np.array([[tp, fn], [fp, tn]], dtype=float), 1 - np.eye(2)),
    )


def _coded(ratings: Ratings) -> tuple[NDArray[np.intp], list[Category]]:
    """A row for each item that was read twice, of positions among the categories, then -1s."""
    given = ([rating for rating in item if rating is not None] for item in ratings)
    items = [item for item in given if len(item) > 1]
    every = list(chain.from_iterable(items))
    position = {category: n for n, category in enumerate(dict.fromkeys(every))}
    sizes = np.array([len(item) for item in items], dtype=np.intp)
    codes = np.full((len(items), sizes.max(initial=0)), -1, dtype=np.intp)
    codes[np.arange(codes.shape[1]) < sizes[:, None]] = [position[rating] for rating in every]
    return codes, list(position)


def _counts(ratings: Ratings) -> tuple[_Floats, list[Category]]:
    """How often each item was put in each category."""
    codes, categories = _coded(ratings)
    return (codes[:, :, None] == np.arange(len(categories))).sum(axis=1, dtype=float), categories


def _numbers(categories: list[Category]) -> _Floats:
    if any(isinstance(category, str) for category in categories):
        raise ValueError("Names have no order. Give ordered categories as numbers.")
    return np.array(categories, dtype=float)


def _distances(places: _Floats, power: int) -> _Floats:
    """From 0 to 1, so that disagreement is a share."""
    return np.asarray((abs(places[:, None] - places) / np.ptp(places)) ** power)


def _disagreement(counts: _Floats, distances: _Floats) -> _Floats:
    """The mean distance between two ratings of each item."""
    sizes = counts.sum(axis=1)
    return np.asarray((counts @ distances * counts).sum(axis=1) / (sizes * (sizes - 1)))


def _cohen(table: _Floats, distances: _Floats) -> Estimate:
    if not (items := table.sum()):
        return cannot(NO_PAIRS)
    expected = table.sum(axis=1) @ distances @ table.sum(axis=0) / items**2
    if not expected:
        return cannot(ONE_CATEGORY)
    # statsmodels also tests for kappa = 0, which divides by zero if a rater never varies.
    with np.errstate(all="ignore"):
        result = cohens_kappa(table, weights=distances)
    se = math.sqrt(max(result.var_kappa, 0))
    return _beyond_chance(result.kappa, se, expected, items, items)


def _pooled(counts: _Floats, distances: _Floats, *, is_alpha: bool) -> Estimate:
    """Fleiss' kappa and alpha both take chance from all raters' ratings together."""
    if counts.shape[1] < 2:
        return cannot(ONE_CATEGORY if len(counts) else NO_PAIRS)
    sizes, total = counts.sum(axis=1), counts.sum()
    shares, by_item = counts.sum(axis=0) / total, _disagreement(counts, distances)
    # Alpha draws its chance pairs without replacement.
    chance = distances @ shares * (total / (total - 1) if is_alpha else 1)
    observed, expected = sizes @ by_item / total, shares @ chance
    # Taylor linearisation: how much each item moves the ratio of the two.
    moves = sizes * (by_item + observed) - 2 * observed / expected * (counts @ chance)
    se = float(np.linalg.norm(moves)) / total / expected
    return _beyond_chance(1 - observed / expected, se, expected, total / 2, len(counts))


def _beyond_chance(
    value: float, se: float, expected: float, pairs: float, items: float
) -> Estimate:
    """Each coefficient is 1 - observed / expected disagreement, and takes the former's limits."""
    observed = _share((1 - value) * expected, se * expected, pairs, items)
    low, high = (1 - (limit or 0) / expected for limit in (observed.high, observed.low))
    return within(value, low, high, se, least=min(value, -1))


def _share(value: float, se: float, pairs: float, items: float) -> Estimate:
    """Wilson's limits on the effective sample size, since Wald's fail near full agreement.

    With a rare category the standard error is often too small, so the size is at most the number
    of separate pairs.
    """
    value = min(max(value, 0), 1)
    spread = value * (1 - value)
    size = min(spread / se**2, pairs) if min(spread, se**2) > TINY else items
    limits = wilson(value * size, size)
    return within(value, limits.low or 0, limits.high or 0, se)
