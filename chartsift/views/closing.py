"""Locking a study, and erasing from it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from analysis.locking import lock_study, unlock_study
from chartsift.erasing import start_erasing
from studies.models import Job
from studies.permissions import Access, Action, study_page
from studies.refusal import Refusal
from studies.views.feedback import refusals_shown
from studies.views.jobs import job_context


@study_page(Action.MANAGE)
def closing(request: HttpRequest, access: Access) -> HttpResponse:
    study, by = access.study, access.user
    if request.method != "POST":
        return render(request, "closing.html", job_context(access, Job.Kind.ERASE))
    given = {name: value.replace("\0", "") for name, value in request.POST.dict().items()}
    with refusals_shown(request):
        if "lock" in given:
            lock_study(study=study, by=by)
        elif "reason" in given:
            unlock_study(study=study, reason=given["reason"], by=by)
        elif given.get("sure", "").strip() != study.slug:
            raise Refusal(f"Nothing was erased. To confirm, type {study.slug}.")
        else:
            patient_id = None if "everyone" in given else given.get("patient_id", "")
            start_erasing(study=study, patient_id=patient_id, by=by)
    return redirect("closing", study.slug)
