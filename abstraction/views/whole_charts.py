"""Reading a sampled patient's chart whole, with no scores and no highlights."""

import re
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from abstraction.aids import news_in
from abstraction.blinding import blind_passages, note_facts, note_token
from abstraction.models import ChartLease
from abstraction.sampling import choices_for
from abstraction.views.review import reading_context
from abstraction.whole_charts import awaits, chart_of, may_sign, sign_off, take_chart
from screening.text.passages import cut
from studies import audit
from studies.models import NoteText, Outcome, Sample
from studies.permissions import Access, Action, study_page
from studies.views.feedback import refusals_shown

_NUMBER = re.compile(r"[0-9]{1,9}")


def _check_role(access: Access, *, decides: bool) -> None:
    if decides and (objection := access.objection(Action.ADJUDICATE)):
        raise PermissionDenied(objection)


def own_lease(
    request: HttpRequest, access: Access, outcome: Outcome, key: UUID
) -> ChartLease | None:
    lease = outcome.chart_leases.filter(pk=key, user=access.user).first()
    if lease is None:
        lost = " What you last sent was not saved." if request.method == "POST" else ""
        messages.error(request, f"That chart is finished, or has gone to a colleague.{lost}")
    else:
        _check_role(access, decides=lease.decides)
    return lease


@study_page(Action.REVIEW)
def next_chart(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome, decides = access.outcome(key), "decide" in request.GET
    _check_role(access, decides=decides)
    lease = take_chart(outcome=outcome, by=access.user, decides=decides)
    if isinstance(lease, str):
        return render(request, "charts/none.html", {"outcome": outcome, "state": lease})
    page = "label" if lease.member.sample.labels_patients else "chart"
    return redirect(page, access.study.slug, key, lease.pk)


@study_page(Action.REVIEW)
def chart(request: HttpRequest, access: Access, key: str, lease_id: UUID) -> HttpResponse:
    """Shows the note that is asked for, else the first that is not signed off."""
    outcome, study = access.outcome(key), access.study
    lease = own_lease(request, access, outcome, lease_id)
    if lease is None or lease.member.sample.labels_patients:
        return redirect("charts", study.slug, key)
    notes, patient = chart_of(lease).notes, lease.patient
    token = (request.POST or request.GET).get("note")
    asked = next((note for note in notes if note_token(note.id) == token), None)
    if request.method == "POST":
        with refusals_shown(request):
            marked = {int(each) for each in request.POST.getlist("mark") if _NUMBER.fullmatch(each)}
            sign_off(
                lease=lease,
                note_id=asked.id if asked else 0,
                marked=marked,
                corrects="corrects" in request.POST,
            )
        return redirect("chart", study.slug, key, lease.pk)

    waiting = [note for note in notes if awaits(note, access.user, decides=lease.decides)]
    shown = asked or next(iter(waiting), None)
    # The gold standard is read with no aid that could hide or favour any text.
    is_aided = shown and lease.member.sample.purpose == Sample.Purpose.TRAINING
    news = news_in(study, outcome, patient, shown.id) if shown and is_aided else None
    timeline = {each["note"]: each for each in news["timeline"]} if news else {}
    listed = [
        timeline.get(note_token(note.id), {})
        | {"note": note_token(note.id), "waits": note in waiting, "is_shown": note is shown}
        | note_facts(study, patient, note.date, note.note_type)
        for note in notes
    ]
    context = reading_context(outcome, choices_for(lease.member.sample))
    context |= {"lease": lease, "notes": listed, "signed": len(notes) - len(waiting)}
    if shown:
        audit.log_view(study, "chart", [shown.id], by=access.user)
        text = NoteText.objects.get(pk=shown.id).text
        spans = cut(text)
        # Only someone who decides sees a colleague's marks.
        marks = shown.marks if lease.decides else shown.readings.get(access.user.pk, [])
        text, blind_spans = blind_passages(study, patient.external_id, text, spans)
        context |= {
            "note": listed[notes.index(shown)],
            "passages": [(*at, span in marks) for at, span in zip(blind_spans, spans, strict=True)],
            "shown": news or {"text": text},
            "may_sign": may_sign(lease, shown),
        }
    return render(request, "charts/chart.html", context)
