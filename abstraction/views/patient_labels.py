"""Searching and reading a chart to give its patient a category. Searches go by POST."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from abstraction.blinding import blinded, note_facts, note_token
from abstraction.patient_labels import label_patient, reviews_of
from abstraction.views.review import reading_context
from abstraction.views.whole_charts import own_lease
from screening.phenotype import Phenotype
from screening.text.rules import RuleSet
from screening.texts import with_text
from studies import audit
from studies.editing import MAX_TERM_LENGTH
from studies.models import User
from studies.permissions import Access, Action, study_page
from studies.views.feedback import refusals_shown


@study_page(Action.REVIEW)
def label(request: HttpRequest, access: Access, key: str, lease_id: UUID) -> HttpResponse:
    outcome, study, given = access.outcome(key), access.study, request.POST
    lease = own_lease(request, access, outcome, lease_id)
    if lease is None or not lease.member.sample.labels_patients:
        return redirect("charts", study.slug, key)
    category, onset, saved = given.get("category", ""), given.get("onset", ""), False
    if "save" in given:
        with refusals_shown(request):
            label_patient(lease=lease, category=category, onset=onset)
            saved = True
    query, rules = given.get("query", "").strip()[:MAX_TERM_LENGTH], None
    try:
        rules = RuleSet([query], outcome.concepts) if query else None
    except ValueError as error:
        messages.error(request, str(error))

    patient, notes = lease.patient, []
    window = outcome.windows(patient.index_date, patient.end_date)[0]
    for pk, day, columns, text in with_text(patient.notes.published(), "id", "date", "columns"):
        if outcome.takes_note(window, day, columns):
            text = blinded(study, patient.external_id, text)[0]
            facts = note_facts(study, patient, day, columns.get("note_type", ""))
            found = rules.highlights(text) if rules else []
            facts |= {"note": note_token(pk), "note_date": str(day), "text": text, "found": found}
            notes.append(facts)
    notes.sort(key=lambda note: str(note["note_date"]))
    # A new search opens its first match.
    wanted = given.get("open") or ("search" not in given and given.get("shown"))
    fitting = (n for n in notes if (n["note"] == wanted if wanted else n["found"]))
    shown = next(fitting, notes[0] if notes else None)
    keys = patient.notes.values_list("id", flat=True) if shown else ()
    seen = (pk for pk in keys if shown and note_token(pk) == shown["note"])
    audit.log_view(study, "chart", seen, by=access.user)
    (review,) = reviews_of(lease.member.sample, [lease.member])
    names = dict(User.objects.filter(pk__in=review.opinions).values_list("id", "username"))
    context = {
        "lease": lease,
        "patient": patient.code if study.blind else patient.external_id,
        "notes": notes,
        "shown": shown,
        "phenotype": Phenotype(**outcome.phenotype),
        "typed": {"query": query, "category": category, "onset": onset},
        "saved": saved or not review.awaits(access.user, decides=lease.decides),
        # Only someone who decides sees a colleague's answer.
        "opinions": [(names[pk], *each) for pk, each in review.opinions.items() if lease.decides],
    }
    return render(request, "charts/label.html", reading_context(outcome, outcome) | context)
