"""The dashboard and the exports page."""

import tempfile

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone

from abstraction.models import Protocol
from abstraction.protocols import caveats
from analysis.exports.tables import TABLES, export_table
from analysis.plots import running_total
from analysis.progress import PACE_DAYS, Progress
from studies.permissions import Access, Action, study_page
from studies.refusal import Refusal


@study_page(Action.MONITOR)
def dashboard(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome = access.outcome(key)
    context: dict[str, object] = {"outcome": outcome}
    if protocol := Protocol.of(outcome):
        progress = Progress(protocol)
        moments = [row.resolved_at for row in progress.rows if row.resolved_at]
        finished = moments and not progress.statuses["incomplete"]
        curve = running_total(
            moments, len(progress.rows), max(moments) if finished else timezone.now()
        )
        context |= {"progress": progress, "curve": curve, "pace_days": PACE_DAYS}
    page = "figures" if request.headers.get("HX-Request") else "page"
    return render(request, f"dashboard/{page}.html", context)


class ExportForm(forms.Form):
    table = forms.ChoiceField(choices=[(name, name) for name in TABLES])


class UnblindingForm(forms.Form):
    table = forms.ChoiceField(choices=[(t.name, t.name) for t in TABLES.values() if t.by_patient])
    reason = forms.CharField(max_length=500, help_text="Goes in the audit log, with your name.")
    understood = forms.BooleanField(
        label="I understand that after this I cannot review or adjudicate in this study"
    )


@study_page(Action.MANAGE)
def exports(request: HttpRequest, access: Access) -> HttpResponseBase:
    study, unblinded = access.study, "unblind" in request.POST
    unblinding = UnblindingForm(request.POST if unblinded else None)
    form = unblinding if unblinded else ExportForm(request.POST or None)
    if form.is_valid():
        name = form.cleaned_data["table"]
        # Written out first, so that an error cannot leave a download that looks whole.
        file = tempfile.TemporaryFile(dir=settings.HOME / "tmp")  # noqa: SIM115
        try:
            reason = form.cleaned_data.get("reason", "")
            export_table(
                study=study, name=name, out=file, by=access.user, unblinded=unblinded, reason=reason
            )
        except Refusal as refusal:
            file.close()
            messages.error(request, str(refusal))
        else:
            file.seek(0)
            file_name = f"{study.slug}-{name}{'-unblinded' * unblinded}-{timezone.localdate()}.csv"
            return FileResponse(file, as_attachment=True, filename=file_name)
    context = {"tables": TABLES.values(), "unblinding": unblinding, "caveats": caveats(study)}
    return render(request, "exports.html", context)
