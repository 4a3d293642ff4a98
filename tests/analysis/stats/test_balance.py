import numpy as np
import pytest

from analysis.stats.balance import Difference, standardised_differences, weights_for
from tests.analysis.stats.reference import entry

pytestmark = pytest.mark.filterwarnings("error")
IS_CASE = np.arange(6) < 3


@pytest.mark.reference
@pytest.mark.parametrize("form", ["case_sd", "pooled_sd"])
def test_differences_match_matchit(form):
    found = entry("matching.smd")
    table, is_case = found.table, found.table.case.to_numpy(bool)
    cases = {row.matched_set: row.Index for row in table[is_case].itertuples()}
    controls = table[~is_case & (table.weight > 0)].itertuples()
    matches = [(cases[row.matched_set], row.Index, 0) for row in controls]
    weights = weights_for(matches, len(table))
    assert weights == found.near(table.weight.tolist())
    assert (weights[is_case] == 0).sum() == found.values["unmatched_cases"]
    for size, sets in found.values["controls_per_set"].items():
        assert (weights[~is_case] == 1 / int(size)).sum() == sets * int(size)
    columns = {name: table[name].to_numpy() for name in ("age", "female", "race", "log_events")}
    assert standardised_differences(columns, is_case, weights, form == "pooled_sd") == [
        Difference(row["variable"], *(found.near(row[f"{t}_{form}"]) for t in ("before", "after")))
        for row in found.values["smd"]
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 3, 4, np.nan, 2], {"x": (-1, -3)}),
        ([0.1] * 6, {"x": (0, 0)}),
        ([np.nan] * 6, {"x": (None, None)}),
        ([2, 2, 2, 3, 3, 3], {"x": (None, None)}),
        ([1, 1, 1, 1, 0, np.nan], {"x": (2**0.5, 0)}),
        (["a", "b", "", "b", "b", "b"], {"x=a": (1, 2), "x=b": (-1, -2)}),
        (["a", "b", None, "b", "b", "b"], {"x=a": (1, 2), "x=b": (-1, -2)}),
        ([""] * 6, {}),
    ],
)
def test_missing_and_constant_values_never_give_nan(values, expected):
    rows = standardised_differences({"x": np.array(values)}, IS_CASE, weights_for([(0, 3, 0)], 6))
    assert {row.name: pytest.approx((row.before, row.after)) for row in rows} == expected


def test_with_no_matches_there_is_no_difference_after():
    rows = standardised_differences({"x": np.arange(6.0)}, IS_CASE, weights_for([], 6))
    assert rows == [Difference("x", -3, None)]
