"""The panel of a study's jobs."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from studies.importing.uploads import cancel_and_discard
from studies.jobs import resume_job
from studies.models import Job
from studies.permissions import Access, Action, study_page
from studies.views.feedback import refusals_shown


def job_context(access: Access, *kinds: str) -> dict[str, object]:
    """The jobs that are under way, or else the last and what followed it, if it is of `kinds`."""
    if (under_way := jobs_under_way(access))["jobs"]:
        return under_way
    latest = list(access.jobs.exclude(kind=Job.Kind.COUNT).order_by("-id")[:2])
    followed = len(latest) == 2 and latest[0].kind == Job.Kind.UPDATE
    ended = latest[::-1] if followed else latest[:1]
    return {"jobs": [job for job in ended if job.kind in (kinds or Job.Kind.values)], "busy": False}


def jobs_under_way(access: Access) -> dict[str, object]:
    """The panel reloads the page when none is left, even if that is so already."""
    return {"jobs": access.jobs.filter(state__in=Job.ACTIVE).order_by("id"), "busy": True}


@study_page(Action.SCREEN)
def panel(request: HttpRequest, access: Access) -> HttpResponse:
    context = job_context(access)
    return render(request, "jobs.html", context) if context["busy"] else HttpResponseClientRefresh()


@study_page(Action.SCREEN)
@require_POST
def cancel(request: HttpRequest, access: Access, job_id: int) -> HttpResponse:
    with refusals_shown(request):
        cancel_and_discard(job=get_object_or_404(access.jobs, pk=job_id), by=access.user)
    return redirect("study", access.study.slug)


@study_page(Action.SCREEN)
@require_POST
def resume(request: HttpRequest, access: Access, job_id: int) -> HttpResponse:
    with refusals_shown(request):
        resume_job(job=get_object_or_404(access.jobs, pk=job_id), by=access.user)
    return redirect("study", access.study.slug)
