from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from screening.runs import start_screening
from studies.permissions import Access, Action, study_page
from studies.views.feedback import refusals_shown


@study_page(Action.MANAGE)
@require_POST
def screen(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    with refusals_shown(request):
        start_screening(outcome=access.outcome(key), by=access.user)
    return redirect("study", access.study.slug)
