import pytest

from analysis.stats.correction import corrected
from analysis.stats.estimate import Estimate, cannot
from analysis.stats.proportions import chi_square, risk_difference, wilson

pytestmark = pytest.mark.filterwarnings("error")
PERFECT = Estimate(1, se=0)


def test_empty_arms_and_margins_give_no_figure():
    assert wilson(0, 0).value is risk_difference(1, 5, 0, 0).value is None
    assert chi_square(0, 5, 0, 5) is chi_square(5, 5, 5, 5) is chi_square(1, 5, 0, 0) is None
    assert corrected(1, 5, 0, 0, PERFECT, PERFECT).difference.reason == "an arm has no patients"


def test_perfect_measurement_changes_nothing():
    got = corrected(50, 100, 30, 100, PERFECT, PERFECT)
    assert vars(got.arm0) == pytest.approx(vars(wilson(30, 100)))
    assert got.difference.se == pytest.approx(risk_difference(50, 100, 30, 100).se)


def test_a_sensitivity_of_one_still_carries_its_doubt():
    known, seen = (corrected(500, 1000, 300, 1000, se, PERFECT) for se in (PERFECT, wilson(9, 9)))
    assert seen.difference.se > 1.5 * known.difference.se
    assert seen.arm1.high > known.arm1.high + 0.1
    assert seen.arm1.low == known.arm1.low


def test_arms_with_no_events_still_have_doubt():
    got = corrected(0, 50, 0, 50, wilson(45, 50), PERFECT)
    assert got.difference.low < 0 == got.arm0.value < got.arm0.high


def test_an_unusable_accuracy_gives_its_reason():
    assert "100% or less" in corrected(5, 9, 3, 9, wilson(7, 10), wilson(3, 10)).arm1.reason
    assert corrected(5, 9, 3, 9, cannot("no events"), PERFECT).difference.reason == "no events"


def test_fewer_events_than_false_alarms_are_cut_to_zero_or_refused():
    got = corrected(95, 1000, 10, 1000, PERFECT, Estimate(0.9, se=0.01))
    assert got.arm1.low == got.arm1.value == 0 < got.arm1.high
    assert "do not fit" in got.arm0.reason
