"""Resolving unsure verdicts, as blind as the abstractor was."""

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from abstraction.adjudication import adjudicate, awaiting_decision, decided, open_to_decision
from abstraction.blinding import blind_note
from abstraction.models import Answer, Comment, Protocol, Verdict
from abstraction.verdicts import RECENT
from abstraction.views.review import reading_context
from studies.permissions import Access, Action, study_page
from studies.views.feedback import refusals_shown


class DecisionForm(forms.Form):
    answer = forms.ChoiceField(
        choices=[(each.value, each.label) for each in (Answer.YES, Answer.NO)]
    )
    reason = forms.CharField(max_length=Comment.MAX_LENGTH, required=False)


@study_page(Action.ADJUDICATE)
def unsure(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome = access.outcome(key)
    protocol = Protocol.of(outcome)
    if protocol is None:
        return render(request, "review/not_open.html", {"outcome": outcome})
    past = [
        (verdict, blind_note(protocol, verdict.item_id).passage())
        for verdict in decided(protocol).select_related("user")[:RECENT]
    ]
    context = {"outcome": outcome, "waiting": awaiting_decision(protocol), "past": past}
    return render(request, "review/unsure.html", context)


@study_page(Action.ADJUDICATE)
def decide(request: HttpRequest, access: Access, key: str, verdict_id: int) -> HttpResponse:
    outcome, slug = access.outcome(key), access.study.slug
    protocol = Protocol.of(outcome)
    verdict = Verdict.objects.filter(outcome=outcome, pk=verdict_id).first()
    if protocol is None or verdict is None:
        raise Http404
    form = DecisionForm(request.POST or None)
    if form.is_valid():
        with refusals_shown(request):
            adjudicate(verdict=verdict, protocol=protocol, by=access.user, **form.cleaned_data)
            messages.success(request, f"Saved as {form.cleaned_data['answer']}.")
        waiting = awaiting_decision(protocol)
        return (
            redirect("decide", slug, key, waiting[0]) if waiting else redirect("unsure", slug, key)
        )
    if not open_to_decision(protocol).filter(pk=verdict_id).exists():
        return redirect("unsure", slug, key)
    note = blind_note(protocol, verdict.item_id)
    given = Verdict.objects.filter(item=verdict.item_id).exclude(answer="").order_by("id")
    given = given.exclude(replaced_by__kind=Verdict.Kind.UNDO)
    history = [
        (name, answer, note.remark(comment or ""))
        for name, answer, comment in given.values_list("user__username", "answer", "comment__text")
    ]
    context = {
        "shown": {"passage": note.passage(), "note": note.whole()},
        "history": history,
        "left": len(awaiting_decision(protocol)),
    }
    return render(request, "review/decide.html", reading_context(outcome, protocol) | context)
