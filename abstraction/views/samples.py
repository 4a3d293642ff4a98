"""Drawing samples, and following their reading."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from abstraction import sampling
from abstraction.sample_progress import progress_of
from studies.models import Import, Outcome, Sample
from studies.models.outcome import new_seed
from studies.permissions import Access, Action, study_page
from studies.strata import roster_groups
from studies.views.feedback import errors_shown_in, refusals_shown

_PURPOSES = [
    ("validation", "Validation: measure what the screen misses"),
    ("training", "Training: make labels for a scorer"),
    ("audit", "Audit: after review, read patients who had no event"),
]


class SampleForm(forms.Form):
    purpose = forms.ChoiceField(choices=_PURPOSES)
    size = forms.IntegerField(label="Patients", min_value=1, max_value=sampling.MOST_PATIENTS)
    stratified_by = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        label="Stratify by",
        help_text="You can then draw more from a small group. The weights make up for it.",
    )
    readers = forms.TypedChoiceField(
        label="Each chart is read by", coerce=int, choices=[(1, "One person"), (2, "Two people")]
    )
    seed = forms.IntegerField(label="Random seed", min_value=0, max_value=2**31 - 1)

    def __init__(self, outcome: Outcome, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        columns = [(name, name) for name in roster_groups(outcome.study)]
        field: Any = self.fields["stratified_by"]
        field.choices = [*columns, (sampling.BY_SCORE, "The patient's highest score")]


@study_page(Action.SCREEN)
def samples(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome = access.outcome(key)
    usual = {"size": 150, "seed": new_seed(), **request.GET.dict()}
    form = SampleForm(outcome, request.POST or None, initial=usual)
    context: dict[str, object] = {"outcome": outcome, "form": form}
    if form.is_valid():
        with errors_shown_in(form):
            given = form.cleaned_data
            strata = sampling.strata_of(outcome, given["purpose"], given["stratified_by"])
            numbers = sampling.allocate(strata, given["size"], {})
            context["strata"] = list(zip(strata, numbers, strict=True))
            if "draw" in request.POST:
                counts = map(forms.IntegerField().clean, request.POST.getlist("number"))
                fixed = dict(zip(request.POST.getlist("stratum"), counts, strict=False))
                sample = sampling.draw_sample(outcome=outcome, fixed=fixed, by=access.user, **given)
                said = f"{sample.name} is drawn. Abstractors can now choose Read whole charts."
                messages.success(request, said)
                return redirect("samples", access.study.slug, key)
    labels = outcome.labels.filter(source__published=True, source__samples=None)
    context["imports"] = Import.objects.filter(id__in=labels.values("source"))
    context["samples"] = [progress_of(sample) for sample in outcome.samples.all()]
    return render(request, "samples.html", context)


@study_page(Action.SCREEN)
@require_POST
def change(request: HttpRequest, access: Access, key: str, sample_id: int) -> HttpResponse:
    sample: Sample = get_object_or_404(access.outcome(key).samples, pk=sample_id)
    act = sampling.delete_sample if "delete" in request.POST else sampling.settle_for_one_reader
    with refusals_shown(request):
        act(sample=sample, by=access.user)
    return redirect("samples", access.study.slug, key)


@study_page(Action.SCREEN)
@require_POST
def from_labels(request: HttpRequest, access: Access, key: str, job_id: int) -> HttpResponse:
    outcome = access.outcome(key)
    source = get_object_or_404(access.study.imports, job=job_id, published=True)
    with refusals_shown(request):
        by_columns = request.POST.getlist("stratified_by")
        sampling.adopt_labels(
            outcome=outcome, source=source, stratified_by=by_columns, by=access.user
        )
    return redirect("samples", access.study.slug, key)
