"""Uploading files, choosing their columns, and what came of them."""

from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render

from abstraction.withdrawal import objection, start_withdrawal
from chartsift.import_preview import first_rows
from studies import audit
from studies.importing import limits, uploads
from studies.importing.dates import ORDERS
from studies.importing.extract import Extract
from studies.importing.fields import FIELDS
from studies.importing.records import Records
from studies.models import Import, Job
from studies.permissions import Access, Action, study_page
from studies.refusal import Refusal
from studies.views.feedback import refusals_shown

_LEAVE_OUT = "-"
_DATE_ORDERS = [
    ("", "As the dates show"),
    ("mdy", "Month first (12/31/21)"),
    ("dmy", "Day first (31/12/21)"),
    ("ymd", "Year first (21-12-31)"),
]


@study_page(Action.MANAGE)
def data(request: HttpRequest, access: Access) -> HttpResponse:
    jobs = access.study.jobs.filter(kind=Job.Kind.IMPORT).select_related("by", "source")
    context = {"imports": jobs.order_by("-id")[:200], "contents": Import.Kind.values}
    return render(request, "imports/data.html", context)


@study_page(Action.MANAGE)
def arrived(request: HttpRequest, access: Access, job_id: int) -> HttpResponse:
    sources = access.study.imports.filter(published=True)
    source = get_object_or_404(sources, job=get_object_or_404(Job, pk=job_id))
    if request.method == "POST":
        with refusals_shown(request):
            start_withdrawal(source=source, by=access.user)
        return redirect("study", access.study.slug)
    titles = {
        "over_time": "Notes over time",
        "types": "Notes by type",
        "per_patient": "Patients, by their number of notes",
    }
    charts = [
        (title, bars, max(number for _, number in bars))
        for name, title in titles.items()
        if source.counts.get("new") and (bars := source.report.get(name))
    ]
    context = {"source": source, "charts": charts, "objection": objection(source)}
    return render(request, "imports/arrived.html", context)


@study_page(Action.MANAGE)
def upload(request: HttpRequest, access: Access, content: str) -> HttpResponse:
    if content not in FIELDS:
        raise Http404
    if files := request.FILES.getlist("files"):
        return redirect(
            "columns", access.study.slug, content, uploads.keep_upload(access.study, files)
        )
    context = {"content": content, "fields": FIELDS[content], "limit": limits.MAX_UPLOAD_BYTES}
    return render(request, "imports/upload.html", context)


def _columns_form(
    given: QueryDict, access: Access, content: str, part: Records | None
) -> forms.Form:
    form = forms.Form(initial=given.dict())
    for field in FIELDS[content] if part else ():
        assert part is not None
        found = [part.table.headings[n] for n in part.positions.get(field.name, [])]
        if field.rare and not found and not given.get(field.name):
            continue
        guess = f"{found[0]} (recognised)" if found and not given.get(field.name) else "Automatic"
        nothing = "Choose a column" if field.name in part.columns.problems else "None"
        choices = [("", guess if found else nothing), *((h, h) for h in part.table.headings if h)]
        if not field.required and (found or given.get(field.name)):
            choices.append((_LEAVE_OUT, "Leave it out"))
        form.fields[field.name] = forms.ChoiceField(
            label=field.label, choices=choices, required=False
        )
    if any(field.name.endswith("_date") for field in FIELDS[content]):
        form.fields["date_order"] = forms.ChoiceField(
            label="Order of day and month", choices=_DATE_ORDERS, required=False
        )
    if content in Import.FOR_AN_OUTCOME:
        outcomes = list(access.study.outcomes.values_list("key", "name"))
        form.fields["outcome"] = forms.ChoiceField(label="For the outcome", choices=outcomes)
    return form


def _choices(given: QueryDict, content: str) -> tuple[dict[str, str], str | None]:
    picked = {field.name: given.get(field.name, "") for field in FIELDS[content]}
    chosen = {name: "" if value == _LEAVE_OUT else value for name, value in picked.items() if value}
    return chosen, given.get("date_order") if given.get("date_order") in ORDERS else None


@study_page(Action.MANAGE)
def columns(request: HttpRequest, access: Access, content: str, upload: UUID) -> HttpResponse:
    study, folder = access.study, uploads.upload_folder(access.study, upload)
    if content not in FIELDS:
        raise Http404
    if not folder.exists():
        messages.info(request, "That upload has been imported, or was deleted after six hours.")
        return redirect("data", study.slug)
    given = request.POST or request.GET
    if "discard" in request.POST:
        uploads.discard_upload(folder)
        return redirect("import", study.slug, content)
    if request.method == "POST":
        chosen, date_order = _choices(given, content)
        kept = {
            name: value
            for name, value in given.dict().items()
            if value and name in (*chosen, "date_order", "outcome")
        }
        with refusals_shown(request):
            uploads.start_import(
                study=study,
                content=content,
                path=folder,
                by=access.user,
                outcome=given.get("outcome"),
                columns=chosen,
                date_order=date_order,
                dry_run="check" in given,
                retry_at=f"{request.path}?{urlencode(kept)}",
            )
            return redirect("study", study.slug)
    context = {
        "content": content,
        "name": uploads.name_of(folder),
        **_preview(access, content, folder, given),
    }
    return render(request, "imports/columns.html", context)


def _preview(access: Access, content: str, folder: Path, given: QueryDict) -> dict[str, Any]:
    study = access.study
    remembered = uploads.remembered_choices(study, content)
    try:
        with Extract(
            folder, content, *_choices(given, content), remembered, glance=True
        ) as extract:
            # A cover sheet drops out once the real table has its columns, so that comes first.
            unmapped = [each for each in extract.parts if each.columns.problems]
            part = max(
                unmapped, key=lambda each: len(each.table.headings), default=extract.parts[0]
            )
            context = {"part": part, "form": _columns_form(given, access, content, part)}
            if part.columns.problems:
                return context | {
                    "wanted": [f.label for f in FIELDS[content] if f.name in part.columns.problems]
                }
            audit.log(study, "import.previewed", by=access.user, kind=content)
            return context | {"first": first_rows(study, extract), "tables": len(extract.parts)}
    except Refusal as refusal:
        return {"refusal": refusal}
