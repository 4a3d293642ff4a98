from dataclasses import asdict

from django import forms
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from abstraction.drafts import save_outcome
from abstraction.protocols import draft_protocol, fingerprint, start_opening
from analysis.cohort_load import digest_of, load_of
from analysis.drawing.figure import Figure, Series, axis, plot, sheet
from analysis.planner import Planner, Settings, measured_speeds, usual_settings
from analysis.power_request import Share, TrialForm
from analysis.validation import validate
from screening.runs import finished_run
from studies.counting import counted
from studies.models import Outcome
from studies.permissions import Access, Action, study_page
from studies.refusal import Refusal
from studies.views.feedback import refusals_shown
from studies.views.jobs import jobs_under_way


def _positive(label: str) -> forms.FloatField:
    return forms.FloatField(label=label, min_value=0.1, max_value=10**6)


class SettingsForm(TrialForm):
    hourly_rate = forms.FloatField(label="Cost of an hour", min_value=0, max_value=10**6)
    hours_per_day = _positive("The team's hours in a working day")
    seconds_per_passage = _positive("Seconds for a flagged passage")
    words_per_minute = _positive("Words a minute in a whole chart")


class OpeningForm(forms.Form):
    threshold = Share("Threshold")


@study_page(Action.MONITOR)
def planner(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome = access.outcome(key)
    if (opening := OpeningForm(request.POST)).is_valid():
        with refusals_shown(request):
            return _open(access, outcome, opening.cleaned_data["threshold"])
        return redirect("planner", access.study.slug, key)
    try:
        validation = validate(outcome, finished_run(outcome), outcome)
        load = counted(load_of, outcome, resting_on=digest_of(validation), by=access.user)
    except Refusal as refusal:
        return render(request, "planner.html", {"outcome": outcome, "refusal": refusal})
    if load is None:
        return render(request, "planner.html", {"outcome": outcome} | jobs_under_way(access))
    usual = usual_settings(outcome, validation)
    form = SettingsForm(asdict(usual) | request.GET.dict())
    for name, value in measured_speeds(outcome).items():
        form.fields[name].help_text = f"Measured here: {value:g}."
    found = Planner(
        outcome, validation, Settings(**form.cleaned_data) if form.is_valid() else usual, load
    )
    context = {
        "outcome": outcome,
        "form": form,
        "planner": found,
        "validation": validation,
        "figure": _figure(found) if found.manual.difference.value else None,
        "chosen": found.thresholds.index(outcome.threshold),
        "is_open": outcome.protocols.exists(),
    }
    return render(request, "planner.html", context)


@transaction.atomic
def _open(access: Access, outcome: Outcome, threshold: float) -> HttpResponse:
    access.require(Action.MANAGE)
    outcome.threshold = threshold
    save_outcome(outcome=outcome, by=access.user)
    if finished_run(outcome) is None or outcome.protocols.exists():
        # That page asks for a new screening, or shows the rows that a new version changes.
        return redirect("open", access.study.slug, outcome.key)
    draft = draft_protocol(outcome)
    start_opening(draft=draft, seen=fingerprint(draft), by=access.user)
    return redirect("study", access.study.slug)


def _figure(found: Planner) -> Figure:
    options = [("Screened review", each) for each in found.screened]
    options += [("NLP alone", found.nlp_alone), ("Manual review", found.manual)]
    rows = [
        (
            name,
            o.threshold,
            o.flagged,
            o.reads and o.reads.value,
            o.hours,
            o.days,
            o.cost,
            o.sensitivity.value,
            o.difference.value,
        )
        for name, o in options
    ]
    names = "method threshold flagged reads hours days cost sensitivity detectable_difference"
    points = [(o.hours, 100 * o.difference.value) for o in found.screened if o.difference.value]
    hours = axis("Hours of reading", [0, *(each.hours for each in found.screened)])
    series = [Series("Screened review", points, "dotted line")]
    if alone := found.nlp_alone.difference.value:
        series.append(Series("NLP alone", [(0, 100 * alone)], "dots"))
    if best := found.manual.difference.value:
        series.append(Series("Manual review's level", [(x, 100 * best) for x, _ in hours.ticks]))
    heights = axis("Points", [y for each in series for _, y in each.points])
    title = "Detectable risk difference"
    return plot("plan", title, hours, heights, series, sheet(names.split(), rows))
