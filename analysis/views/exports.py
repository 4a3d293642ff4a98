from django import forms
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from abstraction.protocols import caveats
from analysis.exports.downloads import download
from analysis.exports.formats import FORMATS
from analysis.exports.tables import TABLES, Export
from studies.permissions import Access, Action, study_page
from studies.refusal import Refusal
from studies.views.feedback import errors_shown_in


class ExportForm(forms.Form):
    format = forms.ChoiceField(
        choices=[*FORMATS.items(), ("redcap", "REDCap import file (outcomes only)")]
    )
    deidentified = forms.BooleanField(
        required=False,
        label="De-identified",
        help_text="Study codes and study days, with no ids, calendar dates or text.",
    )
    unblinded = forms.BooleanField(
        required=False, label="Add the arms. After this I cannot review or adjudicate in this study"
    )
    reason = forms.CharField(
        max_length=500, required=False, help_text="Goes in the audit log, with your name."
    )

    def export(self, table: str) -> Export:
        options = dict(self.cleaned_data)
        if options["unblinded"] != bool(options["reason"]):
            raise Refusal("To unblind, tick the box and give a reason.")
        if options["format"] == "redcap":
            options |= {"format": "csv", "redcap": True}
        return Export(table=table, **options)


@study_page(Action.MANAGE)
def exports(request: HttpRequest, access: Access) -> HttpResponseBase:
    form = ExportForm(request.POST or None)
    table = request.POST.get("table") or request.POST.get("dictionary", "")
    if form.is_valid() and table in TABLES:
        with errors_shown_in(form):
            return download(access, form.export(table), dictionary="dictionary" in request.POST)
    context = {"tables": TABLES.values(), "form": form, "caveats": caveats(access.study)}
    return render(request, "exports.html", context)
