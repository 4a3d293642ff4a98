"""The page for trying terms. They go by POST, as someone may search for a name."""

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from abstraction.drafts import check_rules, save_outcome
from analysis.workbench import try_terms
from studies import audit
from studies.permissions import Access, Action, study_page
from studies.views.fields import LinesField


class TermsForm(forms.Form):
    terms = LinesField(rows=6, help_text="One on each line. Any of them flags a passage.")


@study_page(Action.MONITOR)
def workbench(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome, context = access.outcome(key), dict[str, object]()
    form = TermsForm(request.POST or None)
    if form.is_valid():
        outcome.terms = [*form.cleaned_data["terms"], *request.POST.getlist("add")]
        try:
            check_rules(outcome)
        except ValidationError as error:
            context["fault"] = " ".join(error.messages)
        else:
            if "save" in request.POST:
                access.require(Action.MANAGE)
                save_outcome(outcome=outcome, by=access.user)
                messages.success(request, "The terms are saved. Screen the notes to use them.")
                return redirect("study", access.study.slug)
            if outcome.terms and request.headers.get("HX-Request"):
                audit.log(access.study, "terms.tried", by=access.user, outcome=key)
                context["tally"] = try_terms(outcome, outcome.terms)
    context |= {"outcome": outcome, "form": TermsForm(initial={"terms": outcome.terms})}
    return render(request, "workbench.html", context)
