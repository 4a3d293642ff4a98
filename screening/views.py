import tempfile

from django import forms
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from screening import model_files, training
from screening.learning import transformer
from screening.models import Shortcuts
from screening.recipes import latest_model
from screening.runs import choose_scorer, finished_run, start_screening
from studies.importing.uploads import keep_upload, upload_folder
from studies.models import Job, Outcome
from studies.permissions import Access, Action, study_page
from studies.views.feedback import refusals_shown
from studies.views.jobs import job_context


class TrainingForm(forms.Form):
    scorer = forms.ChoiceField(choices=[(name, name) for name in Outcome.TRAINED])
    model = forms.CharField(required=False, max_length=200)
    label = forms.CharField(required=False, max_length=200)
    as_is = forms.BooleanField(required=False)
    cascade = forms.BooleanField(required=False)


@study_page(Action.SCREEN)
@require_POST
def screen(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    with refusals_shown(request):
        start_screening(outcome=access.outcome(key), by=access.user)
    return redirect("study", access.study.slug)


@study_page(Action.SCREEN)
def train(request: HttpRequest, access: Access, key: str) -> HttpResponseBase:
    outcome, form = access.outcome(key), TrainingForm(request.POST or None)
    if form.is_valid():
        with refusals_shown(request):
            if download := _act(request, access, outcome, **form.cleaned_data):
                return download
        return redirect("train", access.study.slug, key)
    labels = training.training_labels(outcome)
    run = finished_run(outcome)
    context = {
        "outcome": outcome,
        "positive": sum(value for *_, value in labels),
        "notes": len({note for note, *_ in labels}),
        "models": [each for name in Outcome.TRAINED if (each := latest_model(outcome, name))],
        "run": run,
        "shortcuts": Shortcuts.summary_of(run),
        "privacy": model_files.PRIVACY,
        "no_extra": "" if transformer.is_installed() else training.NEEDS_THE_EXTRA,
        "default_model": transformer.DEFAULT_MODEL,
        "quick_model": transformer.QUICK_MODEL,
    }
    context |= job_context(access, Job.Kind.TRAIN, Job.Kind.SCREEN)
    return render(request, "train.html", context)


def _act(
    request: HttpRequest,
    access: Access,
    outcome: Outcome,
    *,
    scorer: str,
    model: str,
    label: str,
    as_is: bool,
    cascade: bool,
) -> FileResponse | None:
    file, study, by = request.FILES.get("file"), access.study, access.user
    if (file or "save" in request.POST) and (objection := access.objection(Action.MANAGE)):
        raise PermissionDenied(objection)
    if "save" in request.POST:
        out = tempfile.TemporaryFile(dir=settings.SCRATCH)  # noqa: SIM115 - the response closes it
        model_files.save_model(outcome=outcome, scorer=scorer, out=out, by=by)
        out.seek(0)
        name = f"{study.slug}-{outcome.key}.{model_files.EXTENSIONS[scorer]}"
        return FileResponse(out, as_attachment=True, filename=name)
    if "screen" in request.POST:
        choose_scorer(outcome=outcome, scorer=scorer, cascade=cascade, by=by)
        start_screening(outcome=outcome, by=by)
    else:
        training.start_training(
            outcome=outcome,
            by=by,
            scorer=scorer,
            model=upload_folder(study, keep_upload(study, [file])) if file else model,
            as_is=as_is,
            label=label,
            may_download=access.can["manage"],
        )
    return None
