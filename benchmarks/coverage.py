#!/usr/bin/env python3
"""How often the 95% intervals hold the truth, in samples from synthetic cohorts."""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from analysis.stats import accuracy, audit
from analysis.stats.correction import corrected
from analysis.stats.design import Design, ratio
from analysis.stats.estimate import Estimate
from analysis.stats.intervals import logit, wald

COHORT = 20_000
PREVALENCE = 0.335
SENSITIVITY = 0.93
PASSAGES = 30


def draw(random, strata, sizes):
    """The patients of a stratified sample, and its design."""
    members = [np.flatnonzero(strata == n) for n in range(len(sizes))]
    chosen = np.concatenate(
        [random.choice(*pair, False) for pair in zip(members, sizes, strict=True)]
    )
    return chosen, Design(strata[chosen], (np.bincount(strata) / sizes)[strata[chosen]])


def validation(random, runs, level, by_score=False, apart=2):
    """159 patients, of whom half come from 11% of the cohort, or from the 40% who score highest."""
    label = (random.random(COHORT) < PREVALENCE)[:, None]
    if level == "passage":
        # Patients differ in how many true passages they have, and in how those score.
        label = label & (np.arange(PASSAGES) < random.geometric(0.3, (COHORT, 1)))
    shared = random.normal(size=(COHORT, 1))
    score, rival = (
        20 + gap * label + 0.6 * shared + 0.8 * random.normal(size=label.shape)
        for gap in (apart, apart - 0.3)
    )
    best = score.max(axis=1)
    strata = (best < np.quantile(best, 0.6) if by_score else random.random(COHORT) > 0.11).astype(
        int
    )
    threshold = np.quantile(score[label], 1 - SENSITIVITY)
    flags = score >= threshold
    truth = {
        "Sensitivity": flags[label].mean(),
        "Specificity": 1 - flags[~label].mean(),
        "PPV": label[flags].mean(),
        "F1": 2 * (label & flags).sum() / (label.sum() + flags.sum()),
    }
    area, rivals = (roc_auc_score(label.ravel(), each.ravel()) for each in (score, rival))
    precision = average_precision_score(label.ravel(), score.ravel())
    for _ in range(runs):
        chosen, design = draw(random, strata, [120, 39] if by_score else [80, 79])
        patient = np.arange(len(chosen)).repeat(label.shape[1])
        units, others = (
            accuracy.Units(patient, label[chosen].ravel(), each[chosen].ravel())
            for each in (score, rival)
        )
        point = accuracy.at_threshold(design, units, threshold)
        for name, value in truth.items():
            yield name, getattr(point, name.lower()), value
        # A logit interval does not exist at 1, so there it is lent the product's.
        got = point.sensitivity
        plain = logit(got.value, got.se) if got.value < 1 else got
        yield "Sensitivity, logit (not used)", plain, truth["Sensitivity"]
        got = accuracy.auc(design, units)
        yield "AUC", got, area
        yield "AUC, Wald (not used)", wald(got.value, got.se or 0), area
        yield "AUC difference", accuracy.auc_difference(design, units, others), area - rivals
        yield "Average precision", accuracy.average_precision(design, units), precision


def correction(random, runs, sensitivity, specificity):
    """Two arms of 1,256 that differ by 10 points, and a separate validation sample of 159."""
    risks = np.array([PREVALENCE + 0.1, PREVALENCE])
    strata = np.repeat([0, 1], [80, 79])
    design = Design(strata, np.array([3.5, 28.3])[strata])
    for _ in range(runs):
        x1, x0 = random.binomial(1256, sensitivity * risks + (1 - specificity) * (1 - risks))
        true = random.random(len(strata)) < PREVALENCE
        right = random.random(len(strata)) < np.where(true, sensitivity, specificity)
        se = ratio(design, true & right, true)
        sp = ratio(design, ~true & right, ~true) if specificity < 1 else Estimate(1, se=0)
        got = corrected(x1, 1256, x0, 1256, se, sp)
        yield "Corrected difference", got.difference, risks[0] - risks[1]
        yield "Corrected arm", got.arm0, risks[1]
        yield "Corrected arm, Wald (not used)", wald(got.arm0.value, got.arm0.se), risks[1]


def audits(random, runs, missed, sizes=(300, 500, 900), audited=(60, 50, 40)):
    """150 of the 1,700 patients with no confirmed event."""
    for _ in range(runs):
        found = random.hypergeometric(missed, np.subtract(sizes, missed), audited)
        strata = [audit.Stratum(*map(int, row)) for row in zip(sizes, audited, found, strict=True)]
        for method in ("jeffreys", "exact"):
            got = audit.real_sensitivity(812, strata, method)
            yield f"Real sensitivity, {method}", got, 812 / (812 + sum(missed))


SETTINGS = {
    "Patients": partial(validation, level="patient"),
    "Patients, strata by score": partial(validation, level="patient", by_score=True),
    "Patients, AUC 0.99": partial(validation, level="patient", apart=3.5),
    "Passages": partial(validation, level="passage"),
    "Screened review": partial(correction, sensitivity=SENSITIVITY, specificity=1),
    "NLP alone": partial(correction, sensitivity=0.825, specificity=0.892),
    "Audit, 55 missed": partial(audits, missed=[36, 15, 4]),
    "Audit, 10 missed": partial(audits, missed=[8, 2, 0]),
    "Audit, ten strata": partial(audits, missed=[6] * 10, sizes=[170] * 10, audited=[15] * 10),
}


def coverage(setting, runs):
    """For each figure, the share of intervals that held the truth, and their mean width."""
    results = defaultdict(list)
    for name, got, truth in SETTINGS[setting](np.random.default_rng(1), runs):
        results[name].append((got.low <= truth <= got.high, got.high - got.low))
    return {name: np.mean(rows, axis=0) for name, rows in results.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="samples for each setting")
    runs = parser.parse_args().runs
    print("| Setting | Figure | Coverage | Mean width |\n|---|---|---|---|")
    for setting in SETTINGS:
        for name, (held, width) in coverage(setting, runs).items():
            print(f"| {setting} | {name} | {held:.1%} | {width:.3f} |", flush=True)
