"""The figures of validation and planning as plain values, for scripts."""

from dataclasses import asdict, is_dataclass
from typing import Any

from analysis.cohort_load import cohort_load
from analysis.planner import Planner, usual_settings
from analysis.validation import validate
from screening.runs import finished_run
from studies.jobs import finish
from studies.models import Outcome


def plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return {name: plain(each) for name, each in value._asdict().items()}
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def validation_summary(outcome: Outcome, threshold: float | None = None) -> dict[str, Any]:
    found = validate(outcome, finished_run(outcome), outcome, threshold=threshold)
    load = finish(cohort_load(outcome, found))
    planner = Planner(outcome, found, usual_settings(outcome, found), load)
    names = ("threshold", "sensitivity", "is_upper_bound", "prevalence", "dated_late")
    return {
        "sample": found.read.sample.pk,
        "drawn": found.read.drawn,
        "read": len(found.read.charts),
        "events": found.read.events,
        **{
            name: plain(getattr(found, name)) for name in (*names, "levels", "subgroups", "scorers")
        },
        "plan": {
            name: plain(getattr(planner, name))
            for name in ("settings", "manual", "nlp_alone", "screened")
        },
    }
