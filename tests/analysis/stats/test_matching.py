import math
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.stats import matching
from analysis.stats.classifying import Unfit
from tests.analysis.stats.test_classifying import finish

pytestmark = pytest.mark.filterwarnings("error")


def matched(is_case, near, calipers, k=1, seed=0, exact=None):
    exact = np.zeros(len(is_case), dtype=int) if exact is None else exact
    arrays = np.array(is_case, bool), exact, np.array(near, float), np.array(calipers, float)
    return finish(matching.match(*arrays, k, seed))


def brute_force(is_case, near, calipers, k, seed, exact):
    shuffled = np.random.default_rng(seed).permutation(len(near))
    order = [each for each in shuffled if not np.isnan(near[each]).any()]
    sd = [value or 1 for value in near[order].std(axis=0)] if order else []
    free, matches = [each for each in order if not is_case[each]], []
    for case in [each for each in order if is_case[each]] * k:
        squares = {
            control: np.square((near[control] - near[case]) / sd).sum()
            for control in free
            if exact[control] == exact[case] and all(abs(near[control] - near[case]) <= calipers)
        }
        if squares:
            control = min(squares, key=squares.get)
            free.remove(control)
            matches.append((case, control, math.sqrt(squares[control])))
    return sorted(matches, key=lambda each: each[0])


@settings(max_examples=200, deadline=None)
@given(
    size=st.integers(2, 90),
    calipers=st.lists(st.sampled_from([0, 1, 2.5, math.inf]), max_size=4),
    values=st.sampled_from([1, 2, 6, None]),
    missing=st.sampled_from([0, 0.1, 0.9]),
    codes=st.integers(1, 4),
    k=st.integers(1, 5),
    block=st.sampled_from([1, 3, 512]),
    seed=st.integers(0, 2**32),
)
def test_matching_agrees_with_brute_force(size, calipers, values, missing, codes, k, block, seed):
    rng, shape = np.random.default_rng(seed + 1), (size, len(calipers))
    near = rng.integers(values, size=shape) * 1.0 if values else rng.normal(0, 2, shape)
    near[rng.random(shape) < missing] = np.nan
    is_case = np.append([True, False], rng.random(size - 2) < 0.25)
    arguments = is_case, near, calipers, k, seed, rng.integers(codes, size=size) * 7 - 7
    with patch.object(matching, "BLOCK", block):
        assert matched(*arguments) == brute_force(*arguments)


def test_every_case_gets_a_first_control_before_any_gets_a_second():
    matches = matched([1, 1, 0, 0], [[0], [9], [0], [1]], [math.inf], k=2)
    assert [each[0] for each in matches] == [0, 1]


def test_a_decimal_on_the_boundary_of_a_caliper_is_inside_it():
    assert [each[1] for each in matched([1, 0, 0], [[0.8], [1.1], [1.1001]], [0.3], k=2)] == [1]


def test_ties_and_turns_favour_no_row():
    def picks(is_case, side):
        return [matched(is_case, np.empty((4, 0)), [], seed=s)[0][side] for s in range(300)]

    assert min(np.bincount(picks([0, 0, 0, 1], 1), minlength=3)) > 75
    assert min(np.bincount(picks([1, 1, 1, 0], 0), minlength=3)) > 75


@pytest.mark.parametrize(("is_case", "words"), [([0, 0], "no cases"), ([1, 1], "eligible")])
def test_having_no_cases_or_no_pool_is_explained(is_case, words):
    with pytest.raises(Unfit, match=words):
        matched(is_case, [[1], [1]], [1])
