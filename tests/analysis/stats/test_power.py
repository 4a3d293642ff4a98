import subprocess
import sys
from dataclasses import replace

import pytest

from analysis.stats import power
from analysis.stats.power import Plan

PAPER = Plan(1256, 1256, 0.335)


@pytest.mark.parametrize(
    ("plan", "points"),
    [
        (PAPER, 5.370),
        (replace(PAPER, sensitivity=0.825, specificity=0.892), 7.546),
        (replace(PAPER, sensitivity=0.926), 5.702),
        (Plan(1000, 1000, 0.54), 6.197),
    ],
)
def test_the_papers_detectable_differences(plan, points):
    assert round(100 * power.detectable_difference(plan).value, 3) == points


@pytest.mark.parametrize(
    "plan",
    [
        replace(PAPER, sensitivity=0.7, specificity=0.3),
        replace(PAPER, sensitivity=0.1, specificity=0.1),
        replace(PAPER, n1=0),
    ],
)
def test_a_hopeless_plan_detects_nothing_and_says_why(plan):
    assert power.detectable_difference(plan).reason == plan.problem != ""
    assert power.power(plan, 0.9) == power.simulated_power(plan, 0.9, seed=1) == 0
    assert power.sample_size(plan, 0.9, 0.8) is None


def test_risks_of_nothing_and_everything_have_answers():
    never = replace(PAPER, p1=0)
    assert [power.power(never, 0), power.power(never, 1)] == [0, 1]
    assert power.simulated_power(never, 0, seed=1) == 0
    assert 0 < power.detectable_difference(never).value < 0.01
    assert power.detectable_difference(never, increase=False).value is None
    assert power.sample_size(PAPER, PAPER.p1 + 1e-9, 0.8) is None


@pytest.mark.parametrize("wanted", [0.01, 0.05, 1])
def test_a_power_that_means_nothing_is_refused(wanted):
    assert "power must be" in power.detectable_difference(PAPER, wanted).reason


def test_the_surface_has_a_row_for_each_specificity():
    assert power.surface(PAPER, 0.8, [0.926, 1], [1, 0]) == [
        pytest.approx([0.05702, 0.05370], abs=1e-5),
        [None, None],
    ]


def test_simulation_agrees_with_calculation_and_repeats_with_its_seed():
    plan = replace(PAPER, sensitivity=0.926)
    check = power.monte_carlo_check(plan, 0.8, seed=1)
    assert -0.015 < check.low < check.bias < check.high < 0.015
    assert (0.926, 1) in {(point.sensitivity, point.specificity) for point in check.points}
    assert check == power.monte_carlo_check(plan, 0.8, seed=1)
    assert power.monte_carlo_check(Plan(2, 2, 0.5), 0.8, seed=1) is None


def test_power_loads_none_of_the_slow_libraries():
    code = "import sys, analysis.stats.power; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"django", "pandas", "scipy.stats", "sklearn", "statsmodels"} & set(loaded)
