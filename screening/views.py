from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from screening import training
from screening.runs import start_screening
from studies.permissions import Access, Action, study_page
from studies.views.feedback import refusals_shown


@study_page(Action.MANAGE)
@require_POST
def screen(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    with refusals_shown(request):
        start_screening(outcome=access.outcome(key), by=access.user)
    return redirect("study", access.study.slug)


@study_page(Action.MANAGE)
def train(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome = access.outcome(key)
    if request.method == "POST":
        with refusals_shown(request):
            if "save" in request.POST:
                content = training.saved_model(outcome=outcome, by=access.user)
                name = content_disposition_header(True, f"{access.study.slug}-{key}.npz") or ""
                return HttpResponse(
                    content, "application/octet-stream", headers={"Content-Disposition": name}
                )
            if file := request.FILES.get("model"):
                training.load_model(
                    outcome=outcome, content=file.read(training.MAX_MODEL_BYTES), by=access.user
                )
                messages.success(
                    request, "The outcome now uses this scorer. Screen the notes next."
                )
            else:
                training.start_training(outcome=outcome, by=access.user)
            return redirect("study", access.study.slug)
    labels = outcome.labels.filter(source__published=True, note__isnull=False)
    context = {
        "outcome": outcome,
        "positive": labels.filter(value=True).count(),
        "negative": labels.filter(value=False).count(),
        "model": outcome.trained.defer("content").order_by("id").last(),
        "privacy": training.PRIVACY,
    }
    return render(request, "train.html", context)
