"""Uploading files, and what came of them."""

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from studies.importing.fields import FIELDS
from studies.importing.uploads import keep_upload, start_import
from studies.models import Import, Job
from studies.permissions import Access, Action, study_page


class UploadForm(forms.Form):
    file = forms.FileField(label="CSV file")
    date_order = forms.ChoiceField(
        required=False,
        label="If no date in the file settles it, 03/04/2021 means",
        choices=[("", "Ask me"), ("mdy", "March 4"), ("dmy", "3 April")],
    )


@study_page(Action.MANAGE)
def data(request: HttpRequest, access: Access) -> HttpResponse:
    jobs = access.study.jobs.filter(kind=Job.Kind.IMPORT).select_related("by").order_by("-id")
    return render(request, "imports/data.html", {"imports": jobs[:200]})


@study_page(Action.MANAGE)
def upload(request: HttpRequest, access: Access, content: str) -> HttpResponse:
    if content not in FIELDS:
        raise Http404
    form = UploadForm(request.POST or None, request.FILES or None)
    if content == Import.Kind.SCORES:
        del form.fields["date_order"]
        choices = access.study.outcomes.values_list("key", "name")
        form.fields["outcome"] = forms.ChoiceField(choices=list(choices))
    if form.is_valid():
        chosen = form.cleaned_data
        start_import(
            study=access.study,
            content=content,
            path=keep_upload(chosen["file"]),
            name=chosen["file"].name,
            by=access.user,
            outcome=access.outcome(chosen["outcome"]) if "outcome" in chosen else None,
            date_order=chosen.get("date_order"),
        )
        return redirect("study", access.study.slug)
    context = {"form": form, "content": content, "fields": FIELDS[content]}
    return render(request, "imports/upload.html", context)
