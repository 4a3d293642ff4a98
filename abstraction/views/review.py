"""The review page. It holds no patient text until its script asks the API for some."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from abstraction.blinding import asked_of, codebook_html
from abstraction.leases import release_lease
from abstraction.models import Comment, Protocol
from studies.models import Choices, Outcome, User
from studies.permissions import Access, Action, study_page


def reading_context(outcome: Outcome, choices: Choices | None) -> dict[str, object]:
    return {
        "outcome": outcome,
        "protocol": choices,
        "codebook": codebook_html(outcome.study, choices) if choices else "",
        "form_shape": asked_of(choices) if choices else {},
        "asked": [(field, "") for field in (choices.asked if choices else ())],
        "csrf_cookie": settings.CSRF_COOKIE_NAME,
        "comment_length": Comment.MAX_LENGTH,
    }


@study_page(Action.REVIEW)
def review(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome = access.outcome(key)
    protocol = Protocol.of(outcome)
    page = "review" if protocol else "not_open"
    return render(request, f"review/{page}.html", reading_context(outcome, protocol))


@study_page(Action.MONITOR)
@require_POST
def release(request: HttpRequest, access: Access, key: str, user_id: int) -> HttpResponse:
    holder = get_object_or_404(User, pk=user_id)
    release_lease(outcome=access.outcome(key), holder=holder, by=access.user)
    messages.success(request, "The passage is back in the queue.")
    return redirect("dashboard", access.study.slug, key)
