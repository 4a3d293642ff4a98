"""The trial's result, and its report."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.http import content_disposition_header

from abstraction.models import Protocol
from abstraction.protocols import caveats
from analysis.report import findings, write_report
from analysis.result import Result
from studies import audit
from studies.permissions import Access, Action, study_page
from studies.unblinding import unblind


class UnblindingForm(forms.Form):
    sure = forms.BooleanField(label="After this I cannot review or adjudicate in this study")
    reason = forms.CharField(max_length=500, help_text="Goes in the audit log, with your name.")


@study_page(Action.MANAGE)
def result(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome, study = access.outcome(key), access.study
    protocol, control = Protocol.of(outcome), request.POST.get("control", "")
    if (kind := request.POST.get("report")) and (protocol or outcome.cohorts.exists()):
        by_arm = kind == "unblinded" and access.has_seen_arms
        known = control if by_arm and control in study.arms else ""
        html = write_report(outcome=outcome, by=access.user, unblinded=by_arm, control=known)
        name = f"{study.slug}-{key}-report{'-unblinded' * by_arm}-{timezone.localdate()}.html"
        saving = content_disposition_header(True, name) or ""
        return HttpResponse(html, headers={"Content-Disposition": saving})
    if protocol is None:
        return render(request, "review/not_open.html", {"outcome": outcome})
    form = UnblindingForm(request.POST if "reason" in request.POST else None)
    if form.is_valid():
        unblind(study=study, what="result", reason=form.cleaned_data["reason"], by=access.user)
        return redirect("result", study.slug, key)
    if access.has_seen_arms:
        audit.log(study, "result.viewed", by=access.user, outcome=key)
    found = Result(protocol, unblinded=access.has_seen_arms, control=control)
    context = {"outcome": outcome, "form": form, "caveats": caveats(study)}
    return render(request, "result.html", context | findings(found))
