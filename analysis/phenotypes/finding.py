"""The job that finds the candidates and, by one method, the cases."""

from collections import Counter
from collections.abc import Generator
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from django.db import transaction

from analysis.models import Cohort
from analysis.phenotypes.checks import check, timeliness
from analysis.phenotypes.cohorts import PATIENT, Basis, fingerprint
from analysis.phenotypes.features import CODE, NLP, Array, Features
from analysis.phenotypes.labels import patient_labels
from analysis.stats import lasso, tree
from analysis.stats.classifying import Classifier, Unfit, check_labels, held_out
from screening.criteria.evaluating import Met, evaluate
from screening.criteria.parsing import Criteria
from studies import audit
from studies.jobs import Progress, Work, with_step
from studies.models import Outcome, User
from studies.refusal import Refusal

Method = Cohort.Method
Steps = Generator[Progress, None, None]
_APPLIED_AT_A_TIME = 20_000


def find_cohort(*, outcome: Outcome, method: str, by: User | None) -> Work:
    yield Progress("Gathering features", 0)
    seen = fingerprint(outcome)
    features = Features(outcome, outcome.study.patients.filter(enrolled=True))
    if not len(features.ids):
        raise Refusal("The study has no patients. Import a roster, notes or features first.")
    yield from with_step("Gathering features", features.gather())
    finder = _Finder(features)
    if method == Method.CRITERIA:
        finder.apply_criteria()
    elif method != Method.CANDIDATES:
        try:
            yield from finder.learn(method)
        except Unfit as error:
            raise Refusal(str(error)) from None
    rows, report = finder.finish(method)
    with transaction.atomic():
        cohort = outcome.cohorts.create(
            method=method,
            fingerprint=seen,
            settings=outcome.phenotype,
            report=report,
            patients=rows.tobytes(),
        )
        audit.log(
            outcome.study,
            "cohort.found",
            by=by,
            outcome=outcome.key,
            cohort=cohort.pk,
            method=method,
        )
    lines = [f"{outcome.name}, by {cohort.name.lower()}:"]
    lines += [f"{name}: {number:,}." for name, number in report["counts"]]
    for each in report.get("models", ()):
        lines.append(f"{each['name']}: .632 bootstrap AUC {each['auc_632']['value'] or 0:.3f}.")
    return "\n".join([*lines, *report["notes"]])


class _Finder:
    def __init__(self, features: Features) -> None:
        self.features, self.phenotype = features, features.phenotype
        self.rows = np.zeros(len(features.ids), PATIENT)
        self.rows["id"], self.rows["probability"] = features.ids, np.nan
        self.report: dict[str, Any] = {"checks": [], "timeliness": [], "flow": []}
        self.report["notes"] = list(features.remarks)
        self.is_candidate = ~features.is_undated
        for words, step in zip(self.phenotype.candidates, self.phenotype.steps, strict=True):
            met = self._met(step, np.flatnonzero(self.is_candidate))
            self.is_candidate[self.is_candidate] = [each.is_met for each in met]
            self.report["flow"].append([words, int(self.is_candidate.sum())])
        self.rows["basis"] = np.where(self.is_candidate, Basis.NOT_A_CASE, Basis.NOT_A_CANDIDATE)
        self.labels = patient_labels(features.outcome)
        # Whose record is partial, and why. Where several reasons hold, the last is given.
        self.gaps = {
            Basis.NO_RECORDS: features.is_blank(),
            Basis.UNFINISHED: features.is_unfinished,
            Basis.UNREADABLE: features.is_unreadable & bool(features.mentions),
        }

    def _met(self, criteria: Criteria, among: Array) -> list[Met]:
        evidence, rule = self.features.evidence, criteria.names[-1]
        with_none = evaluate(criteria, ())[rule]
        return [
            evaluate(criteria, evidence[at])[rule] if evidence.get(at) else with_none
            for at in among.tolist()
        ]

    def _labelled(self, can_be_known: Array) -> tuple[Array, list[Any]]:
        can_be_known = can_be_known & ~np.any(list(self.gaps.values()), axis=0)
        at = np.flatnonzero(np.isin(self.features.ids, list(self.labels)) & can_be_known)
        return at, [self.labels[pk] for pk in self.features.ids[at].tolist()]

    def apply_criteria(self) -> None:
        assert self.phenotype.rule is not None
        self.report["criteria"] = self.phenotype.criteria
        among = np.flatnonzero(self.is_candidate)
        met = self._met(self.phenotype.rule, among)
        self.rows["basis"][among] = self.rows["probability"][among] = [each.is_met for each in met]
        self.rows["onset"][among] = [e.day.toordinal() if e.is_met and e.day else 0 for e in met]
        at, labels = self._labelled(~self.features.is_undated)
        is_case = self.rows["basis"][at] == Basis.CASE
        self.report["checks"].append(check("Criteria", labels, is_case))
        self.report["timeliness"].append(
            timeliness("Criteria", labels, is_case, self.rows["onset"][at])
        )

    def learn(self, method: str) -> Steps:
        features = self.features
        roster, names = features.roster_features(), list(features.kinds)
        self.rows["basis"][self.is_candidate & ~features.has_row] = Basis.NO_FEATURES
        usable = self.rows["basis"] == Basis.NOT_A_CASE
        at, labels = self._labelled(~features.is_undated & (features.has_row | ~self.is_candidate))
        taught = usable[at]  # the others are no candidates, and count as found not to be cases

        def matrix(among: Array) -> Array:
            return np.column_stack(
                [features.counts(names, among), *(v[among] for v in roster.values())]
            )

        counts = matrix(at[taught]).astype(float)
        truth = np.array([each.is_case for each in labels], dtype=bool)[taught]
        check_labels(truth)
        every, seed = [*names, *roster], features.outcome.seed
        kinds = np.array([features.kinds.get(name, "") for name in every])
        sets = {Method(method).label: np.ones(len(every), dtype=bool)}
        fit: Any = tree.fit
        if method == Method.LASSO:
            fit = partial(lasso.fit, specificity=self.phenotype.specificity)
            if {CODE, NLP} <= set(kinds):
                sets |= {"LASSO, codes only": kinds != NLP, "LASSO, NLP only": kinds != CODE}
        model = fit(counts, truth)
        for name, kept in sets.items():
            try:
                score, is_case = np.zeros(len(at)), np.zeros(len(at), dtype=bool)
                folds = held_out(fit, counts[:, kept], truth, seed)
                step = f"Cross-validating: {name}"
                score[taught], is_case[taught] = yield from with_step(step, folds)
                self.report["checks"].append(check(name, labels, is_case, score))
                if method == Method.LASSO:
                    draws = lasso.bootstrap_auc(counts[:, kept], truth, seed)
                    found = yield from with_step(f"Bootstrapping: {name}", draws)
                    self.report.setdefault("models", []).append(
                        {"name": name, "apparent": found.apparent, "auc_632": asdict(found.auc_632)}
                    )
            except Unfit as error:
                self.report["notes"].append(f"{name} could not be checked. {error}")
        self._describe(model, every, len(truth))
        yield from self._apply(model, matrix, np.flatnonzero(usable))

    def _apply(self, model: Classifier, matrix: Any, among: Array) -> Steps:
        for start in range(0, len(among), _APPLIED_AT_A_TIME):
            yield Progress("Applying the model", start / len(among))
            part = among[start : start + _APPLIED_AT_A_TIME]
            chances = model.probabilities(matrix(part).astype(float))
            self.rows["probability"][part] = chances
            self.rows["basis"][part] = chances >= model.cutoff

    def _describe(self, model: Any, names: list[str], labelled: int) -> None:
        self.report |= {"labelled": labelled, "features": len(names), "cutoff": float(model.cutoff)}
        self.report["notes"] += filter(None, [model.note])
        if isinstance(model, tree.Tree):
            self.report["tree"] = _branch(model.nodes, 0, names, model.cutoff)
            return
        chosen = zip(model.selected, model.coefficients, model.standardised, strict=True)
        ranked = sorted(chosen, key=lambda each: -abs(each[2]))
        self.report["coefficients"] = [
            [names[n], float(plain), float(scaled)] for n, plain, scaled in ranked
        ]
        self.report |= {"intercept": float(model.intercept), "dropped": len(model.dropped)}

    def _check_codes_alone(self) -> None:
        features = self.features
        coded = [name for name, kind in features.kinds.items() if kind == CODE]
        name = self.phenotype.main_code or next(iter(coded), "")
        if not name:
            return
        counts = features.column(name)
        at, labels = self._labelled(~features.is_undated & ~np.isnan(counts))
        self.report["checks"].append(
            check(f"Codes alone: {name}", labels, counts[at] > 0, counts[at])
        )
        if name in self.phenotype.codes:
            days = [
                [e.day.toordinal() for e in features.evidence.get(n, ()) if e.feature == name]
                for n in at.tolist()
            ]
            first = np.array([min(each, default=0) for each in days])
            self.report["timeliness"].append(
                timeliness("Codes alone", labels, counts[at] > 0, first)
            )

    def finish(self, method: str) -> tuple[Array, dict[str, Any]]:
        """A patient is never said not to be a case on a partial record."""
        basis, it = self.rows["basis"], self.phenotype
        rules = [*it.steps, it.rule if method == Method.CRITERIA else None]
        stands = (basis == Basis.CASE) & (not any(each and each.has_not for each in rules))
        stands |= basis == Basis.NO_FEATURES
        for reason, has_gap in self.gaps.items():
            basis[has_gap & ~stands] = reason
        basis[self.features.is_undated] = Basis.NO_INDEX_DATE
        self.rows["probability"][basis > Basis.CASE] = np.nan
        self.rows["onset"][basis != Basis.CASE] = 0
        names = dict(Basis.choices)
        if method == Method.CANDIDATES:
            names[Basis.NOT_A_CASE] = "Candidates"
        elif self.labels:
            self._check_codes_alone()
        else:
            self.report["checks"] = []
        self.report["timeliness"] = [t for t in self.report["timeliness"] if any(t["counts"])]

        def counts(among: Array) -> list[list[Any]]:
            numbers = Counter(among.tolist())
            return [[words, numbers[each]] for each, words in names.items() if numbers[each]]

        return self.rows, self.report | {
            "patients": len(basis),
            "cases": int((basis == Basis.CASE).sum()),
            "counts": counts(basis),
            "fate": counts(basis[self.is_candidate] if it.steps else basis),
        }


def _branch(nodes: Any, at: int, names: list[str], cutoff: float) -> dict[str, Any]:
    node = nodes[at]
    shown = {"cases": int(node.cases), "patients": int(node.patients)}
    if node.feature is None:
        return shown | {"is_case": bool(node.cases / node.patients >= cutoff)}
    sides = {side: _branch(nodes, getattr(node, side), names, cutoff) for side in ("yes", "no")}
    return shown | {"feature": names[node.feature], "at_least": float(node.at_least), **sides}
