import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.stats.survival import incidence, log_rank

pytestmark = pytest.mark.filterwarnings("error")


def test_a_death_takes_away_the_chance_of_an_event():
    steps = incidence([-1, 0, 2, 3, 3, 4], [1, 2, 0, 1, 2, 2])
    assert [(s.day, s.at_risk) for s in steps] == [(-1, 6), (0, 5), (2, 4), (3, 3), (4, 1)]
    # By day 3, 5/6 * 4/5 are alive with no event, and a third of those have one then.
    rise = 2 / 3 * 1 / 3
    assert [s.estimate.value for s in steps] == pytest.approx([1 / 6] * 3 + [1 / 6 + rise] * 2)
    # The delta method on each day's shares: F = a + (1 - a)(1 - b)c, at 1/6, 1/5 and 1/3.
    variance = (1 - 4 / 15) ** 2 * 5 / 6**3 + (5 / 18) ** 2 * 4 / 5**3 + (2 / 3) ** 2 * 2 / 3**3
    assert [s.estimate.se for s in steps[-2:]] == pytest.approx([variance**0.5] * 2)


def test_a_curve_that_reaches_everyone_keeps_its_last_lower_limit():
    *_, before, last = (step.estimate for step in incidence([1, 2, 3], [1, 1, 1]))
    assert [last.value, last.low, last.high] == pytest.approx([1, before.low, 1])


def test_the_log_rank_test_takes_three_groups_and_ignores_one_never_at_risk():
    # One event among three patients: (2/3)^2 / (1/3) + 2 * (1/3)^2 / (1/3), on two degrees.
    test = log_rank([1, 2, 2, 0], [1, 0, 0, 0], ["a", "b", "c", "d"])
    assert [test.statistic, test.p_value] == pytest.approx([2, 0.367879], abs=1e-6)


def test_the_log_rank_test_needs_something_to_compare():
    assert log_rank([1, 2], [0, 0], [0, 1]) is None
    assert log_rank([1, 2], [1, 0], [0, 0]) is None
    assert log_rank([1, 1], [1, 1], [0, 1]) is None


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 2), st.integers(0, 2)), max_size=8))
def test_any_small_trial_gives_intervals_with_width(rows):
    days, kinds, groups = ([row[n] for row in rows] for n in range(3))
    for got in (step.estimate for step in incidence(days, kinds)):
        assert 0 <= got.low <= got.value <= got.high <= 1
        assert got.low < got.high
    test = log_rank(days, [kind == 1 for kind in kinds], groups)
    assert test is None or 0 < test.p_value <= 1
