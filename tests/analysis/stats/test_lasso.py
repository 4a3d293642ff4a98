import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import zscore

from analysis.stats import lasso
from analysis.stats.classifying import Unfit
from tests.analysis.stats.reference import FOLDER, entry
from tests.analysis.stats.test_classifying import finish, patients

pytestmark = pytest.mark.filterwarnings("error")


def reference(name):
    found = entry(name)
    entries = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))["entries"]
    (tolerances,) = (each["tolerance"] for each in entries if each["id"] == name)
    return found, tolerances, found.table.iloc[:, 2:].to_numpy(float), found.table.label.values == 1


@pytest.mark.reference
def test_the_model_matches_glmnet():
    found, _, counts, labels = reference("phenotype.adaptive_lasso")
    model, names, values = lasso.fit(counts, labels), found.table.columns[2:], found.values
    assert list(names[model.dropped]) == values["dropped_features"]
    assert list(names[model.selected]) == values["selected"]
    assert model.coefficients == found.near(list(values["coef_log1p_scale"].values()))
    assert model.standardised == found.near(list(values["coef_standardised"].values()))
    assert model.intercept == found.near(values["intercept_log1p_scale"])
    assert model.probabilities(counts[:10]) == found.near(values["probability_first_10"])
    assert lasso._auc(model, counts, labels) == found.near(values["apparent_auc"])


@pytest.mark.reference
def test_the_ridge_start_and_the_path_match_glmnet():
    found, tolerances, _, labels = reference("phenotype.adaptive_lasso")
    values = found.values
    z = zscore(np.log1p(found.table[list(values["ridge_start"])].to_numpy(float)))
    start = lasso._ridge(z, labels)
    assert start == found.near(list(values["ridge_start"].values()))
    penalties, bics, solutions = zip(*lasso._path(z * abs(start), labels), strict=True)
    best, second = np.argsort(bics)[:2]
    assert best + 1 == values["lambda_index_from_1"]
    assert solutions[best][0] == found.near(values["intercept_standardised"])
    assert [penalties[0], penalties[best]] == pytest.approx(
        [values["lambda_max"], values["lambda"]], rel=tolerances["lambda_rel"]
    )
    assert [*bics, bics[best], bics[second] - bics[best]] == pytest.approx(
        [*values["bic_path"], values["bic"], values["bic_gap_to_runner_up"]],
        abs=tolerances["bic_abs"],
    )


@pytest.mark.reference
def test_the_bootstrap_matches_r_on_its_draws(monkeypatch):
    found, tolerances, counts, labels = reference("phenotype.bootstrap_632")
    areas, auc = [], lasso._auc
    monkeypatch.setattr(lasso, "_auc", lambda *args: areas.append(auc(*args)) or areas[-1])
    result = finish(lasso.bootstrap_over(counts, labels, found.tables[1].iloc[:, 1:].to_numpy()))
    values = found.values
    assert result.apparent == found.near(values["apparent_auc"])
    assert result.out_of_bag == found.near(values["mean_oob_auc"])
    assert result.auc_632.value == found.near(values["auc_632"])
    assert areas[:-1] == pytest.approx(values["oob_auc"], abs=tolerances["per_replicate_abs"])
    assert 0.632 * result.auc_632.se / 10 == found.near(values["monte_carlo_se_of_632"])


@pytest.mark.reference
def test_the_bootstrap_is_near_r_on_its_own_draws():
    found, tolerances, counts, labels = reference("phenotype.bootstrap_632")
    area = finish(lasso.bootstrap_auc(counts, labels, seed=1)).auc_632
    assert area.value == pytest.approx(found.values["auc_632"], abs=tolerances["own_resamples_abs"])
    assert area.low < area.value < area.high < 1


@pytest.mark.parametrize("seed", range(12))
def test_the_path_is_optimal_and_stopping_early_loses_nothing(seed):
    """Among these are more features than patients, and sums of other features."""
    counts, labels = patients(*[(14, 60), (40, 200), (120, 30)][seed % 3], seed)
    counts[:, -1] = np.expm1(np.log1p(counts[:, :2]).sum(axis=1))
    model = lasso._model(counts, labels)
    z = zscore(np.log1p(np.delete(counts, model.dropped, axis=1)))
    weights = abs(lasso._ridge(z, labels))
    path = list(lasso._path(z * weights, labels))
    for penalty, _, solution in path:
        slopes = solution[1:]
        residuals = labels - expit(solution[0] + z * weights @ slopes)
        pull = residuals @ z * weights / len(labels)
        assert abs(residuals.mean()) < 1e-7
        assert abs(pull).max() < penalty + 1e-7
        assert abs(pull - penalty * np.sign(slopes))[slopes != 0].max(initial=0) < 1e-7
    slopes = min(path, key=lambda step: step[1])[2][1:] * weights
    assert model.standardised == pytest.approx(slopes[slopes != 0], abs=1e-5)


def test_the_cutoff_gives_about_the_asked_specificity_on_new_patients():
    counts, labels = patients(4000, 40, seed=99)
    models = [lasso.fit(*patients(100, 40, seed), specificity=0.9) for seed in range(12)]
    reached = [(model.probabilities(counts[~labels]) < model.cutoff).mean() for model in models]
    assert np.mean(reached) == pytest.approx(0.9, abs=0.035)


def test_perfect_separation_is_noted_and_keeps_an_interval():
    labels = np.arange(30) < 12
    counts = labels[:, None] * 2.0
    model = lasso.fit(counts, labels)
    assert model.note == lasso.SEPARATED
    assert (model.probabilities(counts) >= model.cutoff).tolist() == labels.tolist()
    area = finish(lasso.bootstrap_auc(counts, labels, 1, replicates=5)).auc_632
    assert area.low < 0.8 < area.value == 1


@pytest.mark.parametrize(
    ("counts", "note"),
    [
        (np.empty((40, 0)), lasso.NO_FEATURES),
        (np.full((40, 2), 0.7), lasso.NO_FEATURES),
        (np.eye(40), lasso.NO_FEATURES),
        (np.arange(40.0)[:, None] % 2, lasso.NONE_SELECTED),
    ],
)
def test_useless_features_give_a_model_that_calls_nobody_a_case(counts, note):
    labels = np.arange(40) < 20
    model = lasso.fit(counts, labels)
    assert (model.note, model.selected) == (note, [])
    assert (model.probabilities(counts) < model.cutoff).all()
    assert finish(lasso.bootstrap_auc(counts, labels, 1, replicates=3)).apparent == 0.5


def test_only_the_first_copy_of_a_feature_is_selected():
    counts, labels = patients(200, 2)
    assert lasso.fit(np.hstack([counts, counts]), labels).selected == [0, 1]


def test_a_resample_with_one_class_to_test_on_is_left_out():
    counts, labels = patients(40)
    with pytest.raises(Unfit, match="No resample"):
        finish(lasso.bootstrap_over(counts, labels, np.array([labels * 2, 1 + labels])))


def test_a_model_survives_json():
    model = lasso.fit(*patients(100))
    assert lasso.Lasso(**json.loads(json.dumps(asdict(model), allow_nan=False))) == model
