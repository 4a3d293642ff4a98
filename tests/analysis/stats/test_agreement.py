import math
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.stats.agreement import (
    NO_PAIRS,
    ONE_CATEGORY,
    cohen_kappa,
    confusion,
    fleiss_kappa,
    krippendorff_alpha,
    raw_agreement,
)
from analysis.stats.intervals import wald
from tests.analysis.stats.reference import entry

pytestmark = pytest.mark.filterwarnings("error")
seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def cohen(ratings, weights=None):
    return cohen_kappa([item[0] for item in ratings], [item[1] for item in ratings], weights)


COEFFICIENTS = [cohen, fleiss_kappa, krippendorff_alpha]


def ratings_of(reference):
    rows = reference.table.drop(columns="item").to_numpy()
    return [[None if pd.isna(rating) else int(rating) for rating in row] for row in rows]


@pytest.mark.reference
@pytest.mark.parametrize("name", ["agreement.cohen_2cat", "agreement.cohen_4cat"])
def test_cohens_kappa_matches_r(name):
    reference = entry(name)
    ratings, values = ratings_of(reference), dict(reference.values)
    assert raw_agreement(ratings).value == reference.near(values.pop("raw_agreement"))
    for weights, expected in values.items():
        kappa = cohen(ratings, None if weights == "unweighted" else weights)
        assert [kappa.value, kappa.se] == reference.near([expected["kappa"], expected["se"]])
        usual = wald(kappa.value, kappa.se, least=-1)
        assert [usual.low, usual.high] == reference.near(expected["ci"])


@pytest.mark.reference
def test_fleiss_kappa_matches_r():
    reference = entry("agreement.fleiss")
    ratings, values = ratings_of(reference), reference.values
    assert fleiss_kappa(ratings).value == reference.near(values["fleiss_kappa"])
    assert krippendorff_alpha(ratings).value == reference.near(values["krippendorff_nominal"])


@pytest.mark.reference
def test_alpha_with_missing_ratings_matches_r():
    reference = entry("agreement.krippendorff_missing")
    for level, expected in reference.values.items():
        assert krippendorff_alpha(ratings_of(reference), level).value == reference.near(expected)


@pytest.mark.reference
def test_confusion_tables_match_r():
    reference = entry("agreement.confusion_tables")
    for row, expected in reference.cases():
        found = confusion(row.tp, row.fn, row.fp, row.tn)
        for field in fields(found):
            assert getattr(found, field.name).value == reference.near(expected[field.name])


@pytest.mark.parametrize("measure", [raw_agreement, *COEFFICIENTS])
def test_items_read_once_give_a_reason(measure):
    assert measure([]).reason == measure([["yes", None], [None, "no"]]).reason == NO_PAIRS


@pytest.mark.parametrize("measure", COEFFICIENTS)
def test_one_category_gives_a_reason(measure):
    assert measure([["no", "no"], ["no", "no"], ["yes", None]]).reason == ONE_CATEGORY


@pytest.mark.parametrize("measure", [raw_agreement, *COEFFICIENTS])
def test_perfect_agreement_grows_surer_with_more_items(measure):
    few, many = (measure([["yes", "yes"], ["no", "no"]] * n) for n in (5, 100))
    assert few.value == many.value == many.high == 1
    assert few.low < many.low < 0.99


def test_fleiss_kappa_needs_as_many_ratings_of_each_item_but_not_the_same_raters():
    assert fleiss_kappa([[1, 1, None], [None, 0, 0], [1, None, 0]]).value == pytest.approx(1 / 3)
    assert "same number" in fleiss_kappa([[1, 1, 1], [None, 0, 0]]).reason


def test_names_cannot_be_weighted():
    with pytest.raises(ValueError, match="as numbers"):
        cohen([["mild", "severe"]], "linear")


def assert_sound(estimate):
    if estimate.value is None:
        assert estimate.reason
    else:
        assert estimate.low <= estimate.value <= estimate.high <= 1
        assert estimate.low < estimate.high and math.isfinite(estimate.low + estimate.se)


@seeded
@given(st.lists(st.lists(st.sampled_from([0, 1, 3, None]), min_size=2, max_size=4), max_size=8))
def test_any_ratings_give_an_interval_or_a_reason(ratings):
    for measure in [raw_agreement, *COEFFICIENTS]:
        assert_sound(measure(ratings))
    assert_sound(cohen(ratings, "quadratic"))
    assert_sound(krippendorff_alpha(ratings, "ordinal"))


@seeded
@given(st.tuples(*[st.integers(0, 3)] * 4))
def test_any_counts_give_an_interval_or_a_reason(counts):
    found = confusion(*counts)
    for field in fields(found):
        assert_sound(getattr(found, field.name))


@pytest.mark.parametrize(
    ("items", "raters", "prevalence", "kappa"),
    [(30, 2, 0.3, 0.9), (100, 2, 0.05, 0.7), (300, 2, 0.3, 0.8), (50, 4, 0.3, 0.7)],
)
def test_intervals_cover(items, raters, prevalence, kappa):
    rng, shape = np.random.default_rng(1), (items, raters)
    truth = dict.fromkeys(COEFFICIENTS, kappa)
    truth[raw_agreement] = 1 - (1 - kappa) * 2 * prevalence * (1 - prevalence)
    covered = {measure: [] for measure in truth}
    for _ in range(300):
        # Raters who each know the answer with probability √kappa, and else guess, have that kappa.
        answers, guesses = rng.random((items, 1)) < prevalence, rng.random(shape) < prevalence
        ratings = np.where(rng.random(shape) < math.sqrt(kappa), answers, guesses).tolist()
        for measure, true in truth.items():
            if (found := measure(ratings)).value is not None:
                covered[measure].append(found.low <= true <= found.high)
    assert all(0.92 <= np.mean(each) <= 0.995 for each in covered.values())
