from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from studies import audit
from studies.permissions import Access, Action, study_page


class SearchForm(forms.Form):
    person = forms.CharField(required=False, max_length=150)
    action = forms.CharField(required=False, max_length=50, label="Action contains")
    day = forms.DateField(required=False, widget=forms.DateInput({"type": "date"}))


@study_page(Action.MANAGE)
def audit_log(request: HttpRequest, access: Access) -> HttpResponse:
    form, entries = SearchForm(request.GET), audit.entries_of(access.study)
    if form.is_valid():
        lookups = {
            "person": "user__username__iexact",
            "action": "action__icontains",
            "day": "at__date",
        }
        entries = entries.filter(**{lookups[k]: v for k, v in form.cleaned_data.items() if v})
    pages = Paginator(entries.select_related("user").order_by("-id"), 100)
    return render(
        request,
        "audit_log.html",
        {"form": form, "entries": pages.get_page(request.GET.get("page"))},
    )
