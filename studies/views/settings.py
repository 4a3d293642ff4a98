"""Creating a study and editing its settings."""

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from studies.editing import save_study
from studies.models import Study
from studies.permissions import Access, Action, may_create_studies, signed_in, study_page
from studies.views.feedback import errors_shown_in
from studies.views.fields import LinesField, unused_slug


class SettingsForm(forms.ModelForm):  # type: ignore[type-arg]
    mask_terms = LinesField(
        rows=3,
        label="Words that would reveal the arm",
        help_text="One on each line, such as the name of the intervention. They are removed, "
        "with no mark, from everything that abstractors read.",
    )

    class Meta:
        model = Study
        fields = Study.SETTINGS
        widgets = {"data_through": forms.DateInput({"type": "date"}, "%Y-%m-%d")}
        labels = {
            "data_through": "Notes are complete through",
            "blind": "Hide patient ids and note dates from abstractors",
            "idle_minutes": "Idle minutes before the clock stops",
            "lease_minutes": "Minutes before an abandoned passage goes to someone else",
            "words_per_minute": "Speed of reading a whole chart, in words per minute",
            "hourly_rate": "Cost of an hour of reading",
            "hours_per_day": "Hours that the whole team reads in a working day",
            "earlier_notes": "Earlier notes to compare a note with, to find what is new",
            "novelty_cutoff": "Share of new sentences that marks a note as holding news",
        }
        help_texts = {
            "data_through": "A patient with no event whose window ends later stays incomplete. "
            "Leave it empty to use the date of the latest note.",
            "blind": "Only a study with no arms can turn this off.",
            "words_per_minute": "For the planner and the hours saved.",
            "hourly_rate": "In any currency, for the planner and the report.",
        }


class NewStudyForm(SettingsForm):
    class Meta(SettingsForm.Meta):
        fields = ("name", "mask_terms", "data_through")  # type: ignore[assignment]


def create(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    if not may_create_studies(user):
        raise PermissionDenied("Only admins can create a study.")
    form = NewStudyForm(request.POST or None)
    if form.is_valid():
        with errors_shown_in(form):
            form.instance.slug = unused_slug(form.instance.name, Study.objects.all(), "slug")
            save_study(study=form.instance, by=user)
            return redirect("study", form.instance.slug)
    return render(request, "settings.html", {"form": form})


@study_page(Action.MANAGE)
def edit(request: HttpRequest, access: Access) -> HttpResponse:
    form = SettingsForm(request.POST or None, instance=Study.objects.get(pk=access.study.pk))
    if form.is_valid():
        with errors_shown_in(form):
            save_study(study=form.instance, by=access.user)
            messages.success(request, "The settings are saved.")
            return redirect("study", access.study.slug)
    return render(request, "settings.html", {"form": form})
