"""What leads a reader's eye: the sentence that caused the flag, and what is new.

All of it is worked out from masked text, or a difference would show where a word was removed.
"""

from datetime import date
from functools import lru_cache
from typing import Any

from django.db import connection

from abstraction.blinding import BlindNote, blinded, note_facts, note_token
from abstraction.models import Item, Protocol, Verdict
from screening.models import TrainedModel
from screening.recipes import latest_model
from screening.scorers import TextScores
from screening.text import novelty
from screening.text.spans import Span, overlap
from studies import audit
from studies.models import Choices, Note, NoteText, Patient, Study, User

# The timeline reaches this many notes either way.
TIMELINE_REACH = 15
_JUDGED_PASSAGES = 8

# In every verdict, where the ORM would take longer to build it than the database to run it.
# It has no join: with stale statistics, PostgreSQL would loop over whole tables for one.
_JUDGED = f"""
    SELECT (
        SELECT SUBSTR(t.text, j.start + 1, j."end" - j.start)
        FROM {NoteText._meta.db_table} t WHERE t.note_id = j.note_id)
    FROM (
        SELECT * FROM (
            SELECT i.note_id, i.start, i."end", (
                SELECT MAX(CASE WHEN v.user_id = %s AND v.kind = 'read' THEN v.id END)
                FROM {Verdict._meta.db_table} v WHERE v.item_id = i.id) AS latest
            FROM {Item._meta.db_table} i WHERE i.chart_id = %s AND i.id <> %s AND i.answer <> '') o
        WHERE latest IS NOT NULL ORDER BY latest DESC LIMIT {_JUDGED_PASSAGES}) j
"""


def with_aids(note: BlindNote, reader_id: int) -> dict[str, Any]:
    """The passage, with what this reader has already judged for this patient, and what differs."""
    passage, protocol = note.passage(), note.protocol
    judged = []
    if protocol.copies and note.chart_has_reads:
        with connection.cursor() as cursor:
            cursor.execute(_JUDGED, [reader_id, note.chart_id, note.item_id])
            judged = [note.remark(text) for (text,) in cursor.fetchall()]
    sentences = novelty.compare(passage["text"], judged)
    familiar = [each[:2] for each in sentences if not each.is_new]
    changed = [span for each in sentences if _is_edited(each) for span in each.new_words]
    familiar += [each[:2] for each in sentences if _is_edited(each)]
    focus = _focus(protocol, passage, [each[:2] for each in sentences])
    return passage | {"focus": focus, "familiar": sorted(familiar), "changed": changed}


def _is_edited(sentence: novelty.Sentence) -> bool:
    new = sum(end - start for start, end in sentence.new_words)
    return sentence.is_new and new < (sentence.end - sentence.start) / 2


def _focus(protocol: Protocol, passage: dict[str, Any], sentences: list[Span]) -> list[Span]:
    """A transformer is too slow to ask, so the outcome's linear scorer or its terms stand in."""
    if len(sentences) < 2:
        return []
    model = protocol.run.recipe.get("model") if protocol.scorer == Choices.Scorer.LINEAR else None
    if protocol.scorer == Choices.Scorer.TRANSFORMER and not passage["highlights"]:
        model = getattr(latest_model(protocol.outcome, Choices.Scorer.LINEAR), "pk", None)
    if model:
        scores = _linear(model, protocol.opened_at)([passage["text"][a:b] for a, b in sentences])
        return [sentences[scores.index(max(scores))]]
    return [each for each in sentences if any(overlap(each, h) for h in passage["highlights"])]


@lru_cache(maxsize=4)
def _linear(model_id: int, opened_at: object) -> TextScores:
    from screening.learning.linear import LinearModel  # scikit-learn is slow to load

    return LinearModel.from_bytes(bytes(TrainedModel.objects.get(pk=model_id).content)).scores


def news_in(
    study: Study, choices: Choices, patient: Patient, note_id: int, token: str = ""
) -> dict[str, Any] | None:
    """A note's new and copied sentences, and a timeline of the notes around it.

    With a token, they are those of that other note of the patient, if there is one.
    """
    notes = Note.objects.published().filter(patient=patient.pk, words__gt=0).order_by("date", "id")
    # Eligibility and the window's end may be what keeps a revealing note from the readers.
    window = choices.window(patient.index_date, patient.end_date)
    shown = window and (date.min, window[1])
    found = notes.values_list("id", "date", "columns")
    listed = [row for row in found if choices.takes_note(shown, row[1], row[2])]
    wanted = token or note_token(note_id)
    at = next((n for n, row in enumerate(listed) if note_token(row[0]) == wanted), None)
    if at is None:
        return None
    first = max(0, at - max(TIMELINE_REACH, study.earlier_notes))
    start = max(0, first - study.earlier_notes)
    rows, at = listed[start : at + TIMELINE_REACH + 1], at - start
    stored = dict(NoteText.objects.filter(pk__in=[r[0] for r in rows]).values_list("note", "text"))
    texts = [blinded(study, patient.external_id, stored[row[0]])[0] for row in rows]
    shares = novelty.proportions(texts, study.earlier_notes)
    timeline = [
        note_facts(study, patient, day, columns.get("note_type", ""))
        | {"note": note_token(pk), "new_share": share, "has_news": share > study.novelty_cutoff}
        for (pk, day, columns), share in zip(rows, shares, strict=True)
    ]
    since = max(0, at - study.earlier_notes)
    sentences = novelty.compare(texts[at], texts[since:at])
    return {
        "note": wanted,
        "text": texts[at],
        "new": [span for each in sentences if each.is_new for span in each.new_words],
        "copied": [
            (each.start, each.end, timeline[since + each.source]["note"])
            for each in sentences
            if each.source is not None
        ],
        "timeline": timeline[first - start :],
    }


def surrounding_note(note: BlindNote, reader: User, token: str = "") -> dict[str, Any] | None:
    """The passage's note, or with a token another of the patient's."""
    own = Note.objects.select_related("patient").get(pk=note.note_id)
    study, is_own = note.protocol.outcome.study, token in ("", note_token(own.pk))
    news = news_in(study, note.protocol, own.patient, own.pk, token)
    if news is None and not is_own:
        return None
    keys = Note.objects.filter(patient=own.patient_id).values_list("id", flat=True)
    shown = [own.pk] if is_own else [pk for pk in keys if note_token(pk) == token]
    audit.log_view(study, "note", shown, by=reader)
    if news is None:
        return note.whole()
    return news | (note.whole() if is_own else {"highlights": note.terms_in(news["text"])})
