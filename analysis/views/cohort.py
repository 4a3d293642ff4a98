"""The pages for finding a cohort."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from abstraction.drafts import save_outcome
from abstraction.sample_progress import progress_of
from analysis.models import Cohort
from analysis.phenotypes import cohorts
from analysis.phenotypes.evidence import evidence_for
from analysis.phenotypes.labels import patient_labels
from analysis.phenotypes.new_study import start_study_from
from analysis.phenotypes.overview import shown
from analysis.phenotypes.samples import draw_any_sample
from screening.phenotype import Phenotype
from studies import audit
from studies.models import Job, Outcome, Sample, Study
from studies.models.outcome import new_seed
from studies.permissions import Access, Action, study_page
from studies.refusal import Refusal
from studies.views.feedback import errors_shown_in, refusals_shown
from studies.views.fields import LinesField, unused_slug
from studies.views.jobs import job_context

LISTED = 60


class NamedField(LinesField):
    """Lines like `name = value`."""

    def __init__(self, kind: type = str, **kwargs: Any) -> None:
        super().__init__(rows=4, max_length=200_000, **kwargs)
        self._kind = kind

    def prepare_value(self, value: Any) -> Any:
        return (
            "\n".join(f"{k} = {v}" for k, v in value.items()) if isinstance(value, dict) else value
        )

    def clean(self, value: Any) -> Any:
        try:
            pairs = [line.split("=", 1) for line in super().clean(value)]
            found = {name.strip(): self._kind(each.strip()) for name, each in pairs}
        except ValueError:
            raise ValidationError("Write each line as in the example above.") from None
        if len(found) < len(pairs):
            raise ValidationError("A name is there twice.")
        return found


def _names(label: str, help_text: str = "") -> LinesField:
    return LinesField(rows=2, label=label, help_text=f"{help_text} One on each line.".strip())


class SettingsForm(forms.Form):
    mentions = NamedField(label="Features from notes", help_text="Like: wheeze = wheez* OR rhonchi")
    codes = NamedField(
        label="Features from codes", help_text="Like: asthma_code = ICD-9-CM: 493; ICD-10-CM: J45"
    )
    columns = _names("Features from the roster", "Names of its columns.")
    candidates = _names("Steps that narrow the candidates", "Like: any of (asthma_code, wheeze).")
    criteria = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 6}),
        help_text="The last line is the rule. Like: asthma: all of (cough, wheeze) in the same "
        "section again between 4 weeks and 3 years later",
    )
    categories = LinesField(rows=4, label="Categories that abstractors choose from")
    cases = _names("The categories that are cases")
    left_out = _names("The categories that count neither way")
    specificity = forms.FloatField(label="Specificity of the LASSO's cut-off")
    main_code = forms.CharField(
        required=False,
        label="The feature that stands for codes alone",
        help_text="Empty is the first from codes.",
    )
    related = _names(
        "A control has none of these features", "Empty is all those from notes and codes."
    )
    controls = forms.IntegerField(label="Controls for each case, at most")
    exact = _names("Match exactly on")
    near = NamedField(
        float,
        label="Match nearest on, within",
        help_text="Like: age = 5. Also utilisation, first_visit and last_visit, in days.",
    )
    attested = forms.CharField(
        required=False,
        label="Roster column that attests controls with no notes",
        help_text="It holds 1 where the source had no related code or mention.",
    )


@study_page(Action.MANAGE)
def settings(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome = access.outcome(key)
    form = SettingsForm(request.POST or None, initial=vars(Phenotype(**outcome.phenotype)))
    if form.is_valid():
        with errors_shown_in(form):
            outcome.phenotype = form.cleaned_data
            save_outcome(outcome=outcome, by=access.user)
            return redirect("cohort", access.study.slug, key)
    return render(request, "cohort/settings.html", {"outcome": outcome, "form": form})


class DrawForm(forms.Form):
    purpose = forms.ChoiceField(choices=[(each, each) for each in Sample.OF_PATIENTS])
    size = forms.IntegerField(min_value=1)
    seed = forms.IntegerField(min_value=0, max_value=2**31 - 1)


def _act(request: HttpRequest, access: Access, outcome: Outcome) -> HttpResponse | None:
    given, by = request.POST, access.user
    if (method := given.get("method")) in (*Cohort.Method.values, cohorts.MATCH_CONTROLS):
        cohorts.start_phenotyping(outcome=outcome, method=method or "", by=by)
    elif "discard" in given:
        access.require(Action.MANAGE)
        cohorts.discard_cohorts(outcome=outcome, by=by)
        messages.success(request, "The cohorts are discarded.")
    elif name := given.get("name", "").strip()[:200]:
        access.require(Action.MANAGE)
        slug = unused_slug(name, Study.objects.all(), "slug")
        start_study_from(outcome=outcome, slug=slug, name=name, by=by)
        return redirect("study", slug)
    elif code := given.get("code", "").strip().upper():
        if not access.study.patients.filter(code=code, enrolled=True).exists():
            raise Refusal("No patient has this code.")
        return redirect("cohort-patient", access.study.slug, outcome.key, code)
    elif (form := DrawForm(given)).is_valid():
        draw_any_sample(outcome=outcome, by=by, **form.cleaned_data)
    return None


@study_page(Action.SCREEN)
def cohort(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome, patients = access.outcome(key), access.study.patients
    if request.method == "POST":
        with refusals_shown(request):
            if response := _act(request, access, outcome):
                return response
        return redirect("cohort", access.study.slug, key)
    found, latest = shown(outcome), cohorts.latest_cohort(outcome)
    cases = cohorts.having(latest, cohorts.Basis.CASE) if latest else []
    short = dict(found["matching"].get("short", ())[:LISTED])
    context = {
        "outcome": outcome,
        "has_onsets": latest and latest.method == latest.Method.CRITERIA,
        "phenotype": Phenotype(**outcome.phenotype),
        "cohort": found,
        "seed": new_seed(),
        "labelled": len(patient_labels(outcome)),
        "samples": [progress_of(s) for s in outcome.samples.filter(purpose__in=Sample.OF_PATIENTS)],
        "cases": sorted(patients.filter(id__in=cases[:LISTED]).values_list("code", flat=True)),
        "short": [(each.code, short[each.pk]) for each in patients.filter(id__in=list(short))],
    }
    return render(request, "cohort/page.html", context | job_context(access, Job.Kind.PHENOTYPE))


@study_page(Action.MONITOR)
def patient(request: HttpRequest, access: Access, key: str, code: str) -> HttpResponse:
    outcome = access.outcome(key)
    found = get_object_or_404(access.study.patients, code=code, enrolled=True)
    context: dict[str, Any] = {"outcome": outcome, "code": code}
    audit.log(access.study, "evidence.viewed", by=access.user, outcome=key, patient=found.pk)
    with refusals_shown(request):
        context |= evidence_for(outcome, found)
    return render(request, "cohort/patient.html", context)
