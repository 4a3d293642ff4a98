"""How well scores separate true units from false ones: passages, notes or patients alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit
from sklearn.metrics import roc_curve

from analysis.stats.design import Bools, Design, Floats, Ints, effective_patients, jackknife, ratio
from analysis.stats.estimate import Estimate, cannot
from analysis.stats.intervals import TAIL, TINY, Z, beta, f1_from, square_and_add, within

# The score of a unit that no threshold flags. All other scores are higher.
NEVER = -1
NO_EVENT = "no patient in the sample has an event"
ONLY_EVENTS = "everything in the sample is an event"


@dataclass(frozen=True)
class Units:
    # Positions in the design.
    patient: Ints
    label: Bools
    score: Floats


@dataclass(frozen=True)
class Curve:
    """Weighted accuracy at each score in the sample, from the highest down."""

    thresholds: Floats
    sensitivity: Floats
    specificity: Floats
    ppv: Floats
    f1: Floats
    prevalence: float


@dataclass(frozen=True)
class Accuracy:
    threshold: float
    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate
    f1: Estimate


def flagged(score: Floats, threshold: float) -> Bools:
    return score >= threshold if threshold > NEVER else score > NEVER


def curve(design: Design, units: Units) -> Curve | None:
    """None if a class is empty, or if nothing can be flagged."""
    if units.label.all() or not units.label.any() or units.score.max() <= NEVER:
        return None
    weights = design.weights[units.patient]
    points = roc_curve(units.label, units.score, sample_weight=weights, drop_intermediate=False)
    offered = np.isfinite(points[2]) & (points[2] > NEVER)
    alarms, sensitivity, thresholds = (column[offered] for column in points)
    prevalence = float(np.average(units.label, weights=weights))
    found = prevalence * sensitivity
    flags = found + (1 - prevalence) * alarms
    f1 = 2 * found / (flags + prevalence)
    return Curve(thresholds, sensitivity, 1 - alarms, found / flags, f1, prevalence)


def threshold_for(
    curve: Curve, sensitivity: float, rule: Literal["at_least", "closest"] = "at_least"
) -> float:
    """If no threshold reaches the sensitivity, both rules give the one that comes closest."""
    gap = curve.sensitivity - sensitivity
    return _best(curve, np.minimum(gap, 0) if rule == "at_least" else -abs(gap))


def best_f1_threshold(curve: Curve) -> float:
    return _best(curve, curve.f1)


def threshold_at_specificity(curve: Curve, specificity: float) -> float | None:
    """The most sensitive threshold with at least this specificity, if any has it."""
    allowed = curve.specificity >= specificity - TINY
    return _best(curve, np.where(allowed, curve.sensitivity, -1)) if allowed.any() else None


def at_threshold(design: Design, units: Units, threshold: float) -> Accuracy:
    flags, true = flagged(units.score, threshold), units.label
    tp, fn, fp, tn = (
        design.count(units.patient[cell])
        for cell in (true & flags, true & ~flags, ~true & flags, ~true & ~flags)
    )
    return Accuracy(
        float(threshold),
        ratio(design, tp, tp + fn, NO_EVENT),
        ratio(design, tn, tn + fp, ONLY_EVENTS),
        ratio(design, tp, tp + fp, "nothing in the sample is flagged"),
        ratio(design, tn, tn + fn, "everything in the sample is flagged"),
        f1_from(ratio(design, tp, tp + fp + fn, NO_EVENT)),
    )


def _best(curve: Curve, merit: Floats) -> float:
    """Of the thresholds with most merit the highest, since it flags least."""
    return float(curve.thresholds[np.argmax(merit >= merit.max() - TINY)])


def auc(design: Design, units: Units) -> Estimate:
    return _area(design, units, _roc_area)[0]


def average_precision(design: Design, units: Units) -> Estimate:
    """A true unit that can never be flagged adds nothing, as the curve never reaches it."""
    unreached = 2 if (units.score[units.label] <= NEVER).any() else 1

    def area(true: Floats, tied: Floats, above: Floats) -> Floats:
        found = true.cumsum(axis=1)
        precision = found / np.maximum(found + (tied + above).cumsum(axis=1), TINY)
        return np.asarray((true * precision)[:, :-unreached].sum(axis=1) / found[:, -1].clip(TINY))

    return _area(design, units, area)[0]


def auc_difference(design: Design, first: Units, second: Units) -> Estimate:
    """The first area minus the second, both from the same patients."""
    (one, terms), (other, others) = (_area(design, units, _roc_area) for units in (first, second))
    if one.value is None or other.value is None:
        return cannot(one.reason or other.reason)
    value, se = one.value - other.value, float(np.linalg.norm(terms - others))
    if not (one.se and other.se and se > TINY):
        # The sample shows no spread, so the areas' own intervals are joined as if unpaired.
        return square_and_add(value, None, [(1, one), (-1, other)], least=-1)
    reach = se * _quantile(_scarcer_class(design, first))
    return within(value, value - reach, value + reach, se, least=-1)


def _roc_area(true: Floats, tied: Floats, above: Floats) -> Floats:
    false = (tied + above).cumsum(axis=1)
    wrong = (true * (false - tied / 2)).sum(axis=1)
    return np.asarray(1 - wrong / np.maximum(true.sum(axis=1) * false[:, -1], TINY))


def _area(
    design: Design, units: Units, area: Callable[[Floats, Floats, Floats], Floats]
) -> tuple[Estimate, Floats]:
    """An area, and its jackknife terms.

    Only the true units' scores move either area. So `area` gets a column for each of them, from the
    highest down, and a last one for the rest: the weight of true units there, of false units there,
    and of false units between there and the column before.
    """
    if units.label.all() or not units.label.any():
        return cannot(ONLY_EVENTS if units.label.any() else NO_EVENT), np.zeros(len(design.weights))
    steps = np.append(np.unique(-units.score[units.label]), np.inf)
    step = np.searchsorted(steps, -units.score)
    kind = np.where(units.label, 0, np.where(steps[step] == -units.score, 1, 2))
    counts = csr_array(
        (np.ones(len(step)), (units.patient, kind * len(steps) + step)),
        shape=(len(design.weights), 3 * len(steps)),
    )
    value, terms = jackknife(design, counts, lambda totals: area(*np.hsplit(totals, 3)))
    se, patients = float(np.linalg.norm(terms)), _scarcer_class(design, units)
    has_spread = patients > 2 - TINY and min(se, value, 1 - value) > TINY
    # With no spread to go by, an area is as uncertain as a proportion of the scarcer class.
    size = value * (1 - value) * (Z / se / _quantile(patients)) ** 2 if has_spread else patients
    # The limits allow for one more patient, of the greatest weight, who is ranked by chance.
    weights = design.weights[units.patient]
    unseen = design.weights.max() / 2 / min(weights[units.label].sum(), weights[~units.label].sum())
    return beta(round(value, 12), se if has_spread else None, size, max(1, unseen * size)), terms


def _scarcer_class(design: Design, units: Units) -> float:
    """The effective number of patients behind the true units or the false, whichever is less."""
    classes = (units.label, ~units.label)
    return min(effective_patients(design, design.count(units.patient[kind])) for kind in classes)


def _quantile(patients: float) -> float:
    return float(stdtrit(patients - 1, 1 - TAIL))
