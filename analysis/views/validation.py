"""The pages of validation, its misses and false alarms, and the audit."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from abstraction.models import Protocol
from abstraction.results import outcome_table
from analysis.audit import Audit, audit_samples, latest_audit, size_to_audit
from analysis.drawing import charts
from analysis.mistakes import false_alarms, misses
from analysis.power_request import Share
from analysis.validation import Validation, runs_of, validate, validation_samples
from screening.runs import finished_run
from studies import audit as audit_log
from studies.models import Outcome
from studies.permissions import Access, Action, study_page
from studies.refusal import Refusal


class Named(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, obj: Any) -> str:
        return str(obj.name)


class ChoiceForm(forms.Form):
    """What to validate, and on what."""

    def __init__(self, outcome: Outcome, *args: Any) -> None:
        super().__init__(*args)
        self.outcome = outcome
        self.fields = {
            "run": Named(runs_of(outcome), label="Scorer", required=False, empty_label=None),
            "sample": Named(validation_samples(outcome), required=False, empty_label=None),
            "threshold": Share("Threshold", required=False),
        }

    def validation(self) -> Validation:
        if not self.is_valid():
            raise Refusal(
                "Choose a scorer and a sample of this outcome, and a threshold from 0 to 1."
            )
        given, outcome = self.cleaned_data, self.outcome
        run = given["run"] or finished_run(outcome)
        found = validate(outcome, run, outcome, given["sample"], given["threshold"])
        self.data = {"run": found.scored.run.pk, "sample": found.read.sample.pk}
        self.data["threshold"] = found.threshold
        return found


def _page(request: HttpRequest, outcome: Outcome) -> tuple[Validation | None, dict[str, Any]]:
    form = ChoiceForm(outcome, request.GET)
    try:
        found = form.validation()
    except Refusal as refusal:
        return None, {"outcome": outcome, "form": form, "refusal": refusal}
    return found, {"outcome": outcome, "form": form, "validation": found}


@study_page(Action.MONITOR)
def validation(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    found, context = _page(request, access.outcome(key))
    if found and found.curves:
        context["curves"] = charts.accuracy_curves(found.curves)
    return render(request, "validation.html", context)


@study_page(Action.MONITOR)
def mistakes(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    found, context = _page(request, access.outcome(key))
    if found and not found.is_upper_bound:
        audit_log.log(access.study, "errors.viewed", by=access.user, outcome=key)
        context["lists"] = {"Misses": misses(found), "False alarms": false_alarms(found)}
    return render(request, "mistakes.html", context)


@study_page(Action.MONITOR)
def audit(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome = access.outcome(key)
    context: dict[str, object] = {"outcome": outcome}
    if protocol := Protocol.of(outcome):
        asked = [s for s in audit_samples(outcome) if str(s.pk) == request.GET.get("sample")]
        rows = outcome_table(outcome)
        found = Audit(asked[0], protocol, rows) if asked else latest_audit(protocol, rows)
        context |= {"audit": found, "size": size_to_audit(rows)}
        context["misses"] = [found.overall] if found else []
    return render(request, "audit.html", context)
