import itertools
import math
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import hypergeom

from analysis.stats import accuracy, audit, power
from analysis.stats.correction import corrected
from analysis.stats.design import Design
from analysis.stats.intervals import beta, logit, wald
from analysis.stats.proportions import chi_square, risk_difference, wilson
from analysis.stats.survival import incidence, log_rank
from analysis.stats.workload import Passages, expected_reads, screen_sensitivity
from tests.analysis.stats.reference import entry

pytestmark = pytest.mark.reference


def limits(estimate):
    return [estimate.low, estimate.high]


def plan_of(row):
    return power.Plan(row.n1, row.n2, row.p1, row.se, row.sp, row.alpha)


def sample_of(table, weighted=True):
    weights = table.weight.to_numpy(float) if weighted else np.ones(len(table))
    units = accuracy.Units(np.arange(len(table)), table.label.to_numpy(bool), table.score.values)
    return Design(table.stratum.to_numpy(), weights), units


def counts_of(trial):
    """x1, n1, x0 and n0."""
    arms = [trial.observed[trial.arm == arm] for arm in (1, 0)]
    return [count for arm in arms for count in (int(arm.sum()), len(arm))]


def test_detectable_differences():
    e = entry("power.detectable_rd")
    for row, want in e.cases():
        for name, increase in [("rd_increase", True), ("rd_decrease", False)]:
            got = power.detectable_difference(plan_of(row), row.power, increase)
            assert got.value == e.near(want[name])


def test_power():
    e = entry("power.power")
    for row, want in e.cases():
        plan = plan_of(row)
        assert power.power(plan, row.p2) == e.near(want["power"])
        assert plan.observed(row.p1) == e.near(want["observed_p1"])
        assert plan.observed(row.p2) == e.near(want["observed_p2"])


def test_simulated_power():
    e = entry("power.monte_carlo_target")
    for row, want in e.cases():
        assert power.simulated_power(plan_of(row), row.p2, seed=1) == e.near(want["exact_power"])


def test_sample_sizes():
    e = entry("power.required_n")
    for row, want in e.cases():
        plan = power.Plan(100, round(100 * row.ratio_n2_n1), row.p1, row.se, row.sp, row.alpha)
        assert power.sample_size(plan, row.p2, row.power) == (want["n1"], want["n2"])
        below, above = (
            power.power(replace(plan, n1=n, n2=n * row.ratio_n2_n1), row.p2)
            for n in (want["n1_fractional"] - e.tolerance, want["n1_fractional"] + e.tolerance)
        )
        assert below < row.power < above


def test_the_jackknife_within_classes_is_delongs_variance():
    e = entry("roc.auc_delong")
    design, units = sample_of(e.table, weighted=False)
    got = accuracy.auc(replace(design, strata=units.label), units)
    assert [got.value, got.se] == e.near([e.values["auc"], e.values["se"]])
    assert limits(wald(got.value, got.se)) == e.near(np.clip(e.values["ci"], 0, 1))
    assert len(accuracy.curve(design, units).thresholds) == e.values["distinct_scores"]


@pytest.mark.parametrize("kind", ["unweighted", "weighted"])
def test_areas(kind):
    e = entry(f"roc.areas.{kind}")
    sample = sample_of(e.table, kind == "weighted")
    curve = accuracy.curve(*sample)
    assert {
        "auc": accuracy.auc(*sample).value,
        "average_precision": accuracy.average_precision(*sample).value,
        "pr_trapezoid": np.trapezoid([1, *curve.ppv], [0, *curve.sensitivity]),
        "pr_trapezoid_no_anchor": np.trapezoid(curve.ppv, curve.sensitivity),
        "prevalence": curve.prevalence,
    } == e.near(e.values)


@pytest.mark.parametrize("kind", ["unweighted", "weighted"])
def test_operating_points(kind):
    e = entry(f"roc.operating_points.{kind}")
    sample = sample_of(e.table, kind == "weighted")
    curve = accuracy.curve(*sample)
    points = []
    for name, want in e.values.items():
        if name == "max_f1":
            points.append((accuracy.best_f1_threshold(curve), want))
        elif name.startswith("spec"):
            points.append((accuracy.threshold_at_specificity(curve, int(name[4:]) / 100), want))
        else:
            points += [(accuracy.threshold_for(curve, int(k) / 100, name), want[k]) for k in want]
    for threshold, want in points:
        got = vars(accuracy.at_threshold(*sample, threshold))
        assert {name: getattr(got[name], "value", got[name]) for name in want} == e.near(want)


def test_the_weighted_areas_standard_error():
    e = entry("roc.auc_weighted_ci")
    got = accuracy.auc(*sample_of(e.table))
    assert [got.value, got.se] == e.near([e.values["auc"], e.values["se"]])
    assert limits(wald(got.value, got.se)) == e.near(np.clip(e.values["ci"], 0, 1))


def test_weighted_proportions():
    e = entry("roc.weighted_proportions")
    threshold = float(re.search(r"score >= (\d*\.?\d+)", e.method)[1])
    point = accuracy.at_threshold(*sample_of(e.table), threshold)
    for name, want in e.values.items():
        got = getattr(point, name)
        assert [got.value, got.se] == e.near([want["estimate"], want["se"]])
        if 0 < got.value < 1:
            assert limits(logit(got.value, got.se)) == e.near(want["ci_logit_z"])


def test_wilson_and_clopper_pearson_intervals():
    e = entry("proportion.wilson")
    for row, want in e.cases():
        got = wilson(row.x, row.n, row.level)
        assert limits(got) == e.near([want["wilson_low"], want["wilson_high"]])
        if row.level == 0.95:
            exact = beta(got.value, None, row.n)
            assert limits(exact) == e.near([want["exact_low"], want["exact_high"]])


def test_the_risk_difference():
    e = entry("trial.risk_difference")
    got, test = risk_difference(*counts_of(e.table)), chi_square(*counts_of(e.table))
    assert [got.value, *limits(got)] == e.near([e.values["rd"], *e.values["newcombe_ci"]])
    assert [test.statistic, test.p_value] == e.near([e.values["chi_square"], e.values["p_value"]])


def test_risk_differences_with_empty_and_full_cells():
    e = entry("trial.newcombe_edges")
    for row, want in e.cases():
        got = risk_difference(row.x1, row.n1, row.x0, row.n0)
        assert [got.value, *limits(got)] == e.near([want["rd"], want["low"], want["high"]])


def test_the_corrected_result():
    e = entry("trial.rogan_gladen")
    trial, validation = e.tables
    right = (validation.observed == validation.truth).groupby(validation.truth)
    se, sp = (wilson(right.sum()[truth], right.size()[truth]) for truth in (1, 0))
    assert [se.value, sp.value] == e.near([e.values["se"], e.values["sp"]])
    got = corrected(*counts_of(trial), se, sp)
    for arm, want in [
        (got.arm0, e.values["prevalence_arm0"]),
        (got.arm1, e.values["prevalence_arm1"]),
    ]:
        assert [arm.value, arm.se] == e.near([want["estimate"], want["se"]])
        assert limits(wald(arm.value, arm.se)) == e.near(np.clip(want["ci"], 0, 1))
    rd, want = got.difference, e.values["rd"]
    assert [rd.value, rd.se, *limits(rd)] == e.near([want["estimate"], want["se"], *want["ci"]])


def test_kaplan_meier_and_the_log_rank_test():
    e = entry("trial.kaplan_meier")
    curves = {arm: incidence(rows.day, rows.event) for arm, rows in e.table.groupby("arm")}
    for want in e.values["curve"]:
        steps = curves[want["arm"]]
        assert next(s.at_risk for s in steps if s.day >= want["day"]) == want["at_risk"]
        got = [s.estimate for s in steps if s.day <= want["day"]][-1]
        assert [1 - got.value, got.se, 1 - got.high, 1 - got.low] == e.near(
            [want[name] for name in ("survival", "se", "loglog_low", "loglog_high")]
        )
    test, want = log_rank(e.table.day, e.table.event, e.table.arm), e.values["logrank"]
    assert [test.statistic, test.p_value] == e.near([want["chi_square"], want["p_value"]])


def test_screening_sensitivity_and_workload():
    e = entry("screening.sensitivity_and_workload")
    table = e.table
    _, first_rows, patient = np.unique(table.patient, return_index=True, return_inverse=True)
    label, score = table.label.to_numpy(bool), table.score.to_numpy()
    passages = Passages(patient, table.position.to_numpy(), label, score)
    weighted = Design(np.zeros(len(first_rows)), table.weight.to_numpy(float)[first_rows])
    plain = replace(weighted, weights=np.ones(len(first_rows)))
    for want in e.values:
        threshold, events = want["threshold"], want["event_patients"]
        shares = screen_sensitivity(plain, passages, threshold)
        interval = wilson(shares.screened.value * events, events)
        point = accuracy.at_threshold(plain, accuracy.Units(patient, label, score), threshold)
        got = {
            "sens_nlp_alone": shares.nlp_alone.value,
            "sens_screened": shares.screened.value,
            "sens_screened_wilson_low": interval.low,
            "sens_screened_wilson_high": interval.high,
            "sens_screened_weighted": screen_sensitivity(
                weighted, passages, threshold
            ).screened.value,
            "sens_first_event": shares.first_event.value,
            "sens_passage": point.sensitivity.value,
        }
        for name, stop, order in [
            ("flagged", "all", "shuffled"),
            ("reads_earliest_first", "first", "earliest_first"),
            ("reads_random_pruned", "first", "shuffled"),
            ("reads_random_stop_at_any", "any", "shuffled"),
        ]:
            got[name] = expected_reads(passages, threshold, stop, order).sum()
        assert got == e.near({name: want[name] for name in got})


@pytest.mark.parametrize("name", ["missed_events", "zero_found"])
@pytest.mark.parametrize("method", ["jeffreys", "exact"])
def test_missed_events_and_real_sensitivity(name, method):
    e = entry(f"audit.{name}")
    strata = [
        audit.Stratum(int(rows.stratum_size.iloc[0]), len(rows), int(rows.missed.sum()))
        for _, rows in e.table.groupby("stratum")
    ]
    missed = audit.missed_events(strata, method)
    assert [missed.value, missed.se] == e.near([e.values["missed_total"], e.values["se"]])
    assert limits(missed) == e.near(e.values[f"{method}_ci"])
    share = audit.real_sensitivity(int(e.table.confirmed_in_cohort[0]), strata, method)
    assert share.value == e.near(e.values["sensitivity"])
    assert limits(share) == e.near(e.values[f"sensitivity_{method}_ci"])


@pytest.mark.parametrize("method", ["jeffreys", "exact"])
def test_the_audits_coverage_over_all_its_outcomes(method):
    e = entry("audit.coverage")
    outcomes = [
        [
            (audit.Stratum(row.stratum_size, row.audited, missed), chance)
            for missed in range(row.audited + 1)
            if (chance := hypergeom.pmf(missed, row.stratum_size, row.true_missed, row.audited))
        ]
        for row in e.table.itertuples()
    ]
    truth, sums = e.values["true_total"], np.zeros(4)
    for outcome in itertools.product(*outcomes):
        strata, chances = zip(*outcome, strict=True)
        if (chance := math.prod(chances)) > float(re.search(r"above ([\d.e-]+\d)", e.method)[1]):
            got = audit.missed_events(strata, method)
            figures = [
                got.value,
                got.low <= truth <= got.high,
                truth > got.high,
                got.high - got.low,
            ]
            sums += chance * np.array(figures)
    want = [e.values[method][name] for name in ("coverage", "truth_above_upper", "mean_width")]
    assert sums == e.near([e.values["mean_estimate"], *want])
