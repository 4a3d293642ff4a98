"""The pages of agreement between readers, and of quality measures."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from abstraction.models import Protocol
from abstraction.practice import practice_scores
from analysis.checking import Checks
from analysis.drawing.charts import agreement_over_time
from analysis.measures import measure_yields
from studies.permissions import Access, Action, study_page


@study_page(Action.MONITOR)
def agreement(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome = access.outcome(key)
    protocol = Protocol.of(outcome)
    if protocol is None:
        return render(request, "review/not_open.html", {"outcome": outcome})
    checks = Checks(protocol)
    context = {
        "outcome": outcome,
        "checks": checks,
        "figure": agreement_over_time(checks.over_time) if len(checks.over_time) > 1 else None,
        "practice": practice_scores(outcome),
    }
    return render(request, "agreement.html", context)


@study_page(Action.MONITOR)
def measures(request: HttpRequest, access: Access) -> HttpResponse:
    return render(request, "measures.html", {"yields": measure_yields(access.study)})
