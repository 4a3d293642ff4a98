import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, roc_auc_score

from analysis.stats import accuracy
from analysis.stats.accuracy import NEVER, Units
from analysis.stats.design import Design, ratio, total

pytestmark = pytest.mark.filterwarnings("error")


def plain(patients):
    return Design(np.zeros(patients), np.ones(patients))


def sample(labels, scores):
    units = Units(np.arange(len(labels)), np.array(labels, bool), np.array(scores, float))
    return plain(len(labels)), units


def clustered():
    """Tied scores, a patient with no units, and a stratum of one."""
    random = np.random.default_rng(1)
    strata = np.repeat([0, 1, 2], [1, 9, 15])
    label = random.random(300) < 0.2
    score = (random.random(300) + 0.4 * label).round(1)
    design = Design(strata, np.array([2, 3.5, 20])[strata])
    return design, Units(random.integers(24, size=300), label, score)


def refitted_se(design, statistic):
    variance = 0
    for patient, stratum in enumerate(design.strata):
        peers = design.strata == stratum
        stretch = peers.sum() / (peers.sum() - 1) if peers.sum() > 1 else 1
        weights = design.weights * np.where(peers, stretch, 1)
        weights[patient] = 0
        variance += (statistic(weights) - statistic(design.weights)) ** 2 / stretch
    return variance**0.5


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(accuracy.auc, roc_auc_score), (accuracy.average_precision, average_precision_score)],
)
def test_the_jackknife_equals_refitting_without_each_patient(ours, theirs, monkeypatch):
    monkeypatch.setattr("analysis.stats.design.BLOCK", 150)
    design, units = clustered()

    def area(weights):
        return theirs(units.label, units.score, sample_weight=weights[units.patient])

    got = ours(design, units)
    assert [got.value, got.se] == pytest.approx([area(design.weights), refitted_se(design, area)])


def test_two_scorers_are_compared_on_the_same_patients():
    design, first = clustered()
    second = replace(first, score=first.score + np.random.default_rng(2).random(300) / 2)

    def gap(weights):
        one, other = (
            roc_auc_score(u.label, u.score, sample_weight=weights[u.patient])
            for u in (first, second)
        )
        return one - other

    got = accuracy.auc_difference(design, first, second)
    assert [got.value, got.se] == pytest.approx([gap(design.weights), refitted_se(design, gap)])


def test_a_perfect_scorer_still_has_doubt():
    design, units = sample([1] * 10 + [0] * 30, [0.9] * 10 + [0.1] * 30)
    point = accuracy.at_threshold(design, units, 0.5)
    for got in accuracy.auc(design, units), accuracy.average_precision(design, units), point.ppv:
        assert [got.value, got.low, got.high] == pytest.approx([1, 0.025 ** (1 / 10), 1])
    assert accuracy.auc_difference(design, units, units).low < 0


def test_a_unit_that_cannot_be_flagged_counts_but_gives_no_threshold():
    design, units = sample([1, 0, 1, 0], [0.9, 0.5, NEVER, NEVER])
    curve = accuracy.curve(design, units)
    assert curve.thresholds.tolist() == [0.9, 0.5]
    assert accuracy.threshold_for(curve, 0.9) == 0.9
    assert accuracy.at_threshold(design, units, NEVER).sensitivity.value == 0.5
    assert accuracy.auc(design, units).value == 2.5 / 4
    assert accuracy.average_precision(design, units).value == 0.5
    assert accuracy.curve(*sample([1, 0], [NEVER, NEVER])) is None


def test_no_threshold_is_offered_for_a_specificity_out_of_reach():
    assert accuracy.threshold_at_specificity(accuracy.curve(*sample([0, 1], [1, 0])), 0.9) is None


def test_an_empty_class_is_named():
    design, units = sample([0, 0], [0.2, 0.8])
    assert accuracy.curve(design, units) is None
    assert accuracy.auc(design, units).reason == "no patient in the sample has an event"
    assert accuracy.at_threshold(design, units, 1).ppv.reason == "nothing in the sample is flagged"


@pytest.mark.parametrize("found", [0, 1, 50, 54])
def test_a_simple_sample_gets_clopper_and_pearsons_limits(found):
    got, exact = ratio(plain(54), np.arange(54) < found, np.ones(54)), binomtest(found, 54)
    assert [got.low, got.high] == pytest.approx(exact.proportion_ci(), abs=0.002)


def test_copies_of_a_patients_passages_add_no_certainty():
    for found in np.arange(40) < 36, np.ones(40):
        once, copied = (ratio(plain(40), n * found, np.full(40, n)) for n in (1, 100))
        assert copied.se == pytest.approx(once.se)
        assert copied.low <= once.low


def test_a_total_is_weighted_and_a_lone_patient_is_all_error():
    got = total(Design(np.array(["a", "a", "b"]), np.array([2.0, 2, 5])), [1, 3, 1])
    assert [got.value, got.se, got.low] == pytest.approx(
        [13, (2 * 8 + 25) ** 0.5, 0.4501], abs=1e-4
    )
    assert total(plain(0), []).value is None


@given(
    st.lists(st.integers(0, 2), min_size=5, max_size=5),
    st.lists(
        st.tuples(st.integers(0, 4), st.booleans(), st.sampled_from([NEVER, 0, 0.5, 1])),
        max_size=9,
    ),
)
def test_any_small_sample_gives_an_interval_or_a_reason(strata, rows):
    design = Design(np.array(strata), np.array([1, 3.3, 70.7])[strata])
    patient, label, score = np.array(rows).reshape(-1, 3).T
    units = Units(patient.astype(int), label.astype(bool), score)
    _, *shares = vars(accuracy.at_threshold(design, units, 0.5)).values()
    areas = [accuracy.auc(design, units), accuracy.average_precision(design, units)]
    gap = accuracy.auc_difference(design, units, replace(units, score=score[::-1]))
    accuracy.curve(design, units)
    for got in [*shares, *areas, gap]:
        json.dumps(asdict(got), allow_nan=False)
        if not got.reason:
            assert (-1 if got is gap else 0) <= got.low <= got.value <= got.high <= 1
            assert got.high - got.low > 0.1
