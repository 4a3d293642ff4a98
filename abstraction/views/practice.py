"""The practice page. Passages go by token, since their numbers follow the import."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from abstraction.adjudication import decided
from abstraction.aids import surrounding_note
from abstraction.blinding import blind_note, note_token
from abstraction.models import Protocol
from abstraction.practice import attempt, practice_scores, to_practise
from abstraction.views.review import reading_context
from studies.permissions import Access, Action, study_page


@study_page(Action.REVIEW)
def practice(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome, user = access.outcome(key), access.user
    protocol = Protocol.of(outcome)
    if protocol is None:
        return render(request, "review/not_open.html", {"outcome": outcome})
    context, item = reading_context(outcome, protocol), None
    if (answer := request.POST.get("answer")) in ("yes", "no", "exclude"):
        tokens = {note_token(pk): pk for pk in decided(protocol).values_list("id", flat=True)}
        item = decided(protocol).filter(pk=tokens.get(request.POST.get("passage", ""), 0)).first()
    if item and item.verdict:
        attempt(item=item, answer=answer or "", by=user)
        context |= {"attempt": item.attempts.get(user=user), "decision": item.verdict}
    else:
        item = to_practise(protocol, user).first()
    context["score"] = practice_scores(outcome).get(user.username, (0, 0))
    if item is None or item.verdict is None:
        return render(request, "review/no_practice.html", context)
    note = blind_note(protocol, item.pk)
    context |= {
        "token": note_token(item.pk),
        "shown": {"passage": note.passage(), "note": surrounding_note(note, user)},
        "reason": note.remark(getattr(getattr(item.verdict, "comment", None), "text", "")),
        "left": to_practise(protocol, user).count(),
    }
    return render(request, "review/practice.html", context)
