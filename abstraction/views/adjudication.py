"""Resolving unsure verdicts and disagreements, as blind as the abstractors were."""

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from abstraction.adjudication import adjudicate, awaiting_decision, decided, open_to_decision
from abstraction.aids import surrounding_note
from abstraction.blinding import blind_note, blind_notes
from abstraction.ledger import Ledger
from abstraction.models import Comment, Protocol, Verdict
from abstraction.sample_progress import progress_of
from abstraction.second_reads import waive_second_reads
from abstraction.stopping import DISPUTED
from abstraction.verdicts import RECENT
from abstraction.views.review import reading_context
from studies import audit
from studies.permissions import Access, Action, study_page
from studies.refusal import Refusal
from studies.wording import count

LISTED = 30


class DecisionForm(forms.Form):
    answer = forms.ChoiceField(choices=[(each, each) for each in ("yes", "no", "exclude")])
    reason = forms.CharField(max_length=Comment.MAX_LENGTH, required=False)


@study_page(Action.ADJUDICATE)
def unsure(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome = access.outcome(key)
    protocol = Protocol.of(outcome)
    in_charts = {
        "outcome": outcome,
        "in_charts": sum(progress_of(each).disputed for each in outcome.samples.all()),
    }
    if protocol is None:
        return render(request, "review/unsure.html", in_charts)
    waiting, past = awaiting_decision(protocol), decided(protocol).select_related("verdict__user")
    lists = {"To decide": waiting[:LISTED], "Recent decisions": list(past[:RECENT])}
    notes = blind_notes(protocol, [item.pk for items in lists.values() for item in items])
    audit.log_view(
        access.study, "adjudication", [n.note_id for n in notes.values()], by=access.user
    )
    context = in_charts | {
        "waiting": waiting,
        "disputed": sum(item.answer == DISPUTED for item in waiting),
        "lists": {
            title: [(item, notes[item.pk].passage()) for item in items]
            for title, items in lists.items()
        },
    }
    return render(request, "review/unsure.html", context)


@study_page(Action.ADJUDICATE)
def decide(request: HttpRequest, access: Access, key: str, verdict_id: int) -> HttpResponse:
    outcome, slug = access.outcome(key), access.study.slug
    protocol = Protocol.of(outcome)
    verdict = Verdict.objects.filter(outcome=outcome, pk=verdict_id).first()
    if protocol is None or verdict is None:
        raise Http404
    form, fault = DecisionForm(request.POST or None), None
    typed = {each.key: request.POST.get(f"field-{each.key}") for each in protocol.asked}
    if form.is_valid():
        try:
            adjudicate(
                verdict=verdict,
                protocol=protocol,
                fields=typed,
                by=access.user,
                **form.cleaned_data,
            )
        except Refusal as refusal:
            fault = refusal
        else:
            messages.success(request, f"Saved as {form.cleaned_data['answer']}.")
            for following in awaiting_decision(protocol)[:1]:
                return redirect("decide", slug, key, following.verdict_id)
            return redirect("unsure", slug, key)
    item = open_to_decision(protocol).filter(chart=verdict.item.chart_id, verdict=verdict).first()
    if item is None:
        if fault:
            messages.error(request, str(fault))
        return redirect("unsure", slug, key)
    note = blind_note(protocol, item.pk)
    counting = [each for each in Ledger(item.chart, item.pk).counting if each.answer]
    said = Verdict.objects.filter(pk__in=[each.id for each in counting]).order_by("id")
    values = [
        {k: note.remark(v) if isinstance(v, str) else v for k, v in (each.values or {}).items()}
        for each in counting
    ]
    rows = said.values_list("user__username", "answer", "comment__text")
    context = {
        "shown": {"passage": note.passage(), "note": surrounding_note(note, access.user)},
        "history": [
            (name, answer, note.remark(comment or ""), details)
            for (name, answer, comment), details in zip(rows, values, strict=True)
        ],
        "left": len(awaiting_decision(protocol)),
        "fault": fault,
        "reason": request.POST.get("reason", ""),
        "asked": [(each, typed[each.key] or "") for each in protocol.asked],
    }
    return render(request, "review/decide.html", reading_context(outcome, protocol) | context)


@study_page(Action.ADJUDICATE)
@require_POST
def waive(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    if protocol := Protocol.of(access.outcome(key)):
        waived = waive_second_reads(protocol=protocol, by=access.user)
        messages.success(request, f"The first read now stands for {count(waived, 'passage')}.")
    return redirect("dashboard", access.study.slug, key)
