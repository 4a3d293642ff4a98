"""What the cohort's page, the report and the API say. It holds no patient text."""

from collections import Counter
from itertools import takewhile
from typing import Any

import numpy as np

from abstraction.patient_labels import reviews_of
from analysis.drawing import charts
from analysis.drawing.figure import Figure, Series, axis, drawn, plot, sheet
from analysis.models import Cohort
from analysis.phenotypes.checks import TIMINGS
from analysis.phenotypes.cohorts import fingerprint, latest_cohort, objection_to_matches
from analysis.phenotypes.labels import reviews_for
from analysis.stats.agreement import cohen_kappa
from analysis.stats.proportions import wilson
from screening.phenotype import Phenotype
from studies.models import Outcome, Sample

_A_MONTH = 30.44


def findings(outcome: Outcome) -> dict[str, Any]:
    """Plain values."""
    cohorts = outcome.cohorts.defer("patients", "matches").order_by("-id")
    each = filter(None, (cohorts.filter(method=method).first() for method in Cohort.Method.values))
    now, chosen = fingerprint(outcome), latest_cohort(outcome)
    objection = objection_to_matches(chosen) if chosen else ""
    reviews = reviews_for(outcome, Sample.Purpose.LABELS)
    both = [[o.category for o in r.opinions.values()] for r in reviews if len(r.opinions) > 1]
    return {
        "runs": [
            {
                "name": c.name,
                "method": c.method,
                "is_chosen": c == chosen,
                "is_stale": c.fingerprint != now,
                **c.report,
            }
            for c in sorted(each, key=lambda c: -c.pk)
        ],
        "matching": chosen.matching if chosen and not objection else {},
        "matching_withheld": objection,
        "categories": dict(Counter(r.settled.category for r in reviews if r.settled)),
        "read_twice": len(both),
        "kappa": cohen_kappa([pair[0] for pair in both], [pair[1] for pair in both]),
        "confirmations": [
            _confirmation(s) for s in outcome.samples.filter(purpose=Sample.Purpose.CONFIRMATION)
        ],
    }


def _confirmation(sample: Sample) -> dict[str, Any]:
    reviews, cases = reviews_of(sample), Phenotype(**sample.outcome.phenotype).cases
    # Those that are disputed are settled last, and are less often cases.
    settled = list(takewhile(bool, (review.settled for review in reviews)))
    confirmed = sum(bool(each and each.category in cases) for each in settled)
    name = sample.strata[0]["name"]
    return {
        "name": name,
        "drawn": len(reviews),
        "read": len(settled),
        "ppv": wilson(confirmed, len(settled)),
    }


def shown(outcome: Outcome) -> dict[str, Any]:
    """The findings, with their charts."""
    found = findings(outcome)
    runs, figures = found["runs"], []
    # The latest run gives the figure for codes alone.
    checks = {each["name"]: each for run in reversed(runs) for each in run["checks"]}
    timings = {each["name"]: each for run in reversed(runs) for each in run["timeliness"]}
    if runs:
        figures.append(_flow(runs[0], found["matching"] if runs[0]["is_chosen"] else {}))
    if any(each["delays"] for each in timings.values()):
        figures.append(_delays(timings))
    balance = [row for row in found["matching"].get("balance", ()) if row["before"] is not None]
    if balance:
        figures.append(_balance(balance))
    return found | {
        "checks": checks.values(),
        "timings": timings.values(),
        "timing_names": TIMINGS,
        "figures": figures,
    }


def _flow(run: dict[str, Any], matching: dict[str, Any]) -> Figure:
    stages: list[tuple[str, int, dict[str, int]]] = [("patients", run["patients"], {})]
    for n, (words, left) in enumerate(run["flow"], 1):
        short = words if len(words) < 27 else f"{words[:26]}…"
        stages[-1][2][f"fail: {short}"] = stages[-1][1] - left
        stages.append((f"after step {n}", left, {}))
    if run["method"] != Cohort.Method.CANDIDATES:
        stages[-1][2].update((k.lower(), v) for k, v in run["fate"] if k != "Cases")
        stages.append(("cases", run["cases"], {}))
    if matching:
        pool = {"in the pool": matching["flow"][-1][1]}
        stages.append(("matched controls", matching["controls"], pool))
    return charts.flow("cohort-flow", "From patients to the cohort", stages)


def _delays(timings: dict[str, Any]) -> Figure:
    months = {name: np.array(each["delays"]) / _A_MONTH for name, each in timings.items()}
    x = axis("Months after the labels' onset date", [-1, 1, *np.concatenate(list(months.values()))])
    edges = np.linspace(x.ticks[0][0], x.ticks[-1][0], 4 * (len(x.ticks) - 1) + 1).tolist()
    heights = {name: np.histogram(each, edges)[0].tolist() for name, each in months.items()}
    series = [
        Series(n, [(edges[0], 0), *zip(edges, [*h, 0], strict=True)], "steps")
        for n, h in heights.items()
    ]
    y = axis("Cases", [0, 5, *(max(each) for each in heights.values())])
    return plot("delays", "Delay of the onset date", x, y, series)


def _balance(rows: list[dict[str, Any]]) -> Figure:
    values = [row[when] for row in rows for when in ("before", "after") if row[when] is not None]
    x, bottom = axis("Standardised difference", [-0.1, 0.1, *values]), 16 + 22 * len(rows)

    def at(value: float | None) -> float | None:
        return None if value is None else x.place(value, 150, 500)

    return drawn(
        "balance",
        "balance",
        "Balance before and after matching",
        sheet(
            ["variable", "before", "after"], [(r["name"], r["before"], r["after"]) for r in rows]
        ),
        height=bottom + 64,
        bottom=bottom,
        ticks=[(at(value), words) for value, words in x.ticks],
        band=(at(-0.1), (at(0.1) or 0) - (at(-0.1) or 0)),
        rows=[
            (r["name"], 20 + 22 * n, at(r["before"]), at(r["after"])) for n, r in enumerate(rows)
        ],
    )
