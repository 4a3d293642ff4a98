"""The job that matches controls to a cohort's cases."""

from collections import Counter
from dataclasses import asdict

import numpy as np
from django.db import transaction

from analysis.phenotypes.cohorts import MATCH, Basis, current_cohort, patients_of
from analysis.phenotypes.features import Array, Features
from analysis.phenotypes.labels import not_cleared
from analysis.stats.balance import standardised_differences, weights_for
from analysis.stats.classifying import Unfit
from analysis.stats.matching import match
from studies import audit
from studies.jobs import Progress, Work, with_step
from studies.models import Outcome, User
from studies.refusal import Refusal
from studies.wording import count

_YES = {"1", "1.0", "true", "yes", "y"}


def _pool(features: Features, basis: Array) -> tuple[Array, list[list[object]]]:
    """Who can be a control, and how many are left after each condition."""
    it = features.phenotype
    related = it.related or [*it.codes, *features.mentions]
    if not related:
        raise Refusal("Say in the cohort settings which features are related to the condition.")
    is_clear = np.ones(len(basis), dtype=bool)
    for name in related:
        if name in it.codes or name in features.mentions:
            is_clear[list(features.touched[name])] = False
        elif name in features.kinds:
            is_clear &= features.column(name) == 0
        else:
            raise Refusal(f"The related feature '{name}' is neither defined nor imported.")
    if it.attested and it.attested not in features.roster:
        raise Refusal(f"The roster has no column '{it.attested}' to attest the controls.")
    attested = [each.casefold() in _YES for each in features.roster.get(it.attested, [""])]
    is_other = (basis == Basis.NOT_A_CANDIDATE) if it.candidates else (basis == Basis.NOT_A_CASE)
    is_other |= basis == Basis.NO_RECORDS
    is_other &= ~np.isin(features.ids, not_cleared(features.outcome))
    conditions = {
        "not a case, nor a candidate": is_other,
        "no related code or mention": is_clear,
        "notes read, or attested": (features.has_notes & ~features.is_unreadable) | attested,
    }
    pool, flow = np.ones(len(basis), dtype=bool), []
    for words, holds in conditions.items():
        pool &= holds
        flow.append([words, int(pool.sum())])
    if not pool.any():
        left = "; ".join(f"{words}: {number:,}" for words, number in flow)
        raise Refusal(
            f"Nobody can be a control ({left}). For patients with no notes, name a roster column "
            "that attests with a 1 that they have no related code or mention."
        )
    return pool, flow


def match_controls(*, outcome: Outcome, by: User | None) -> Work:
    yield Progress("Gathering features", 0)
    cohort = current_cohort(outcome)
    features = Features(outcome, outcome.study.patients.filter(enrolled=True))
    yield from with_step("Gathering features", features.gather(all_notes=True))
    it, basis = features.phenotype, patients_of(cohort)["basis"]
    if not cohort.report["cases"]:
        raise Refusal("The cohort has no cases to match.")
    pool, flow = _pool(features, basis)
    among = np.flatnonzero(pool | (basis == Basis.CASE))
    is_case = basis[among] == Basis.CASE
    columns = {name: features.column(name)[among] for name in (*it.exact, *it.near)}
    if texts := [name for name in it.near if columns[name].dtype.kind != "f"]:
        raise Refusal(f"'{texts[0]}' does not hold only numbers or dates. Match on it exactly.")
    exact = np.zeros(len(among), dtype=np.int64)
    for name in it.exact:
        levels, level = np.unique(columns[name], return_inverse=True)
        is_missing = np.isnan(levels) if levels.dtype.kind == "f" else levels == ""
        # A case who lacks the value agrees with no control.
        level[is_missing[level] & is_case] = len(levels)
        exact = np.unique(exact * (len(levels) + 1) + level, return_inverse=True)[1]
    near = np.array([columns[name] for name in it.near]).reshape(len(it.near), len(among)).T
    calipers = np.array(list(it.near.values()), dtype=float)
    try:
        steps = match(is_case, exact, near, calipers, it.controls, outcome.seed)
        pairs = yield from with_step("Matching controls", steps)
    except Unfit as error:
        raise Refusal(str(error)) from None
    ids = features.ids[among].tolist()
    found = Counter(case for case, *_ in pairs)
    short = [[ids[n], found[n]] for n in np.flatnonzero(is_case).tolist() if found[n] < it.controls]
    balance = standardised_differences(columns, is_case, weights_for(pairs, len(among)))
    cohort.matches = np.array([(ids[a], ids[b], far) for a, b, far in pairs], MATCH).tobytes()
    cohort.matching = {
        "settings": it.for_matching,
        "seed": outcome.seed,
        "flow": flow,
        "controls": len(pairs),
        "short": short,
        "balance": [asdict(each) for each in balance],
    }
    with transaction.atomic():
        cohort.save(update_fields=["matches", "matching"])
        audit.log(outcome.study, "controls.matched", by=by, cohort=cohort.pk, controls=len(pairs))
    return (
        f"{count(len(pairs), 'control')} for {count(int(is_case.sum()), 'case')}, from a pool of "
        f"{int(pool.sum()):,}. Cases with fewer than {it.controls}: {len(short):,}."
    )
