"""Defining an outcome and opening its review."""

from datetime import timedelta

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from abstraction.drafts import delete_outcome, save_outcome
from abstraction.models import Protocol
from abstraction.preview import page_of_counts
from abstraction.protocols import differences, draft_protocol, fingerprint, start_opening
from abstraction.views.outcome_form import OutcomeForm
from screening.models import Shortcuts
from studies.counting import counted
from studies.models import Outcome
from studies.permissions import Access, Action, study_page
from studies.refusal import Refusal
from studies.views.feedback import errors_shown_in, refusals_shown
from studies.views.fields import unused_slug
from studies.views.jobs import jobs_under_way

_VERDICTS_MAY_LAG = timedelta(minutes=2)


@study_page(Action.MANAGE)
def edit(request: HttpRequest, access: Access, key: str | None = None) -> HttpResponse:
    study = access.study
    outcome = access.outcome(key) if key else Outcome(study=study)
    protocol = Protocol.of(outcome) if key else None
    form = OutcomeForm(request.POST or None, instance=outcome)
    if form.is_valid():
        with errors_shown_in(form):
            outcome.key = key or unused_slug(outcome.name, study.outcomes.all(), "key")
            save_outcome(outcome=outcome, by=access.user)
            waits = protocol and differences(outcome, protocol)
            later = " Abstractors keep the earlier settings until you open a new version, below."
            messages.success(request, "The outcome is saved." + (later if waits else ""))
            return redirect("study", study.slug)
    context = {"form": form, "key": key, "outcome": outcome if key else None, "protocol": protocol}
    return render(request, "outcomes/edit.html", context)


@study_page(Action.MANAGE)
@require_POST
def delete(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    with refusals_shown(request):
        delete_outcome(outcome=access.outcome(key), by=access.user)
        messages.success(request, "The outcome is deleted.")
    return redirect("study", access.study.slug)


@study_page(Action.MANAGE)
def open_review(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome = access.outcome(key)
    current = Protocol.of(outcome)
    changed = differences(outcome, current) if current else []
    reread = "reread" in (request.POST or request.GET)
    context: dict[str, object] = {
        "outcome": outcome,
        "current": current,
        "changed": changed,
        "reread": reread,
    }
    try:
        draft = draft_protocol(outcome, reread=reread)
        if request.method == "POST":
            start_opening(draft=draft, seen=request.POST.get("seen", ""), by=access.user)
            return redirect("study", access.study.slug)
        seen, lasts = fingerprint(draft), _VERDICTS_MAY_LAG if current else timedelta.max
        context |= {"draft": draft, "seen": seen, "shortcuts": Shortcuts.summary_of(draft.run)}
        found = counted(
            page_of_counts, outcome, resting_on=seen, lasts=lasts, by=access.user, reread=reread
        )
        context |= found or jobs_under_way(access)
    except Refusal as refusal:
        context["refusal"] = refusal
    return render(request, "outcomes/open.html", context)
