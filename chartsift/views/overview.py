"""The list of studies, and a study's front page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from abstraction.models import Protocol
from chartsift.checklist import checklist
from studies.permissions import (
    Access,
    Action,
    may_create_studies,
    signed_in,
    studies_of,
    study_page,
)
from studies.views.jobs import job_context


def home(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    studies, may_create = list(studies_of(user)), may_create_studies(user)
    if len(studies) == 1 and not may_create:
        return redirect("study", studies[0].slug)
    return render(request, "home.html", {"studies": studies, "may_create": may_create})


@study_page(Action.ENTER)
def study(request: HttpRequest, access: Access) -> HttpResponse:
    outcomes = [
        (outcome, Protocol.of(outcome), outcome.samples.exists())
        for outcome in access.study.outcomes.all()
    ]
    context: dict[str, object] = {"outcomes": outcomes}
    if access.can["manage"]:
        steps = checklist(access.study)
        next_step = next(step for step in steps if not (step.done or step.optional))
        context |= {"steps": steps, "next_step": next_step}
    if access.can["screen"]:
        context |= job_context(access)
    return render(request, "study.html", context)
