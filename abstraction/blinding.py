"""Everything that an abstractor or an adjudicator is shown about a patient is made here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.db.models import F, QuerySet
from django.db.models.lookups import In
from django.utils.crypto import salted_hmac
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

from abstraction.masking import Edges, hide_id, remove_terms
from abstraction.models import Answer, Item, Protocol
from screening.recipes import rules_of
from screening.text.spans import Span
from studies.models import Choices, Patient, Study
from studies.prepared import prepared

# Raw HTML stays text, and images would call other hosts.
_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table").disable("image")
)
# An arm written like ARM_B or Grp2 is masked unasked. "Control" is also an ordinary word.
_LOOKS_LIKE_A_CODE = re.compile(r"(?=.*[^\W\d_]{2})(?=.*[_\d])\w{4,}")


def masked(study: Study, text: str, span: Edges = (0, 0)) -> tuple[str, Edges]:
    codes = list(filter(_LOOKS_LIKE_A_CODE.fullmatch, study.arms))
    return remove_terms(text, study.mask_terms, span, codes)


def codebook_html(study: Study, choices: Choices) -> SafeString:
    return SafeString(_MARKDOWN.render(masked(study, choices.codebook)[0]))


def asked_of(choices: Choices) -> dict[str, Any]:
    """What a reader can answer, and the fields that go with a yes."""
    answers = [each for each in Answer.values if choices.measure or each != Answer.EXCLUDE]
    names = ("key", "label", "kind", "required", "choices", "least", "most")
    return {
        "answers": answers,
        "fields": [{n: getattr(f, n) for n in names} for f in choices.asked],
    }


@dataclass(frozen=True)
class BlindNote:
    """An item's note with nothing in it that unblinds, and where the passage lies."""

    protocol: Protocol
    item_id: int
    chart_id: int
    chart_has_reads: bool
    note_id: int
    patient_id: str
    about: dict[str, Any]
    text: str
    span: Edges

    def passage(self) -> dict[str, Any]:
        start, end = self.span
        # The margin lets a term be found that the passage's end cuts in two.
        margin = max(0, start - 400)
        found = self.terms_in(self.text[margin : end + 400])
        inside = [(max(a + margin, start) - start, min(b + margin, end) - start) for a, b in found]
        highlights = [(a, b) for a, b in inside if a < b]
        return {"text": self.text[start:end], "highlights": highlights, **self.about}

    def whole(self) -> dict[str, Any]:
        return {"text": self.text, "highlights": self.terms_in(self.text), "passage": self.span}

    def remark(self, remark: str) -> str:
        """For a colleague's comment on this note."""
        return blinded(self.protocol.outcome.study, self.patient_id, remark)[0]

    def terms_in(self, text: str) -> list[Span]:
        return rules_of(self.protocol).highlights(text)


def blinded(study: Study, patient_id: str, text: str, span: Edges = (0, 0)) -> tuple[str, Edges]:
    text, span = masked(study, text, span)
    return hide_id(text, patient_id, span) if study.blind else (text, span)


def blind_passages(
    study: Study, patient_id: str, text: str, spans: Sequence[Span]
) -> tuple[str, list[Span]]:
    """The note is masked whole, since a term may lie across a passage's end."""
    text, edges = blinded(study, patient_id, text, tuple(edge for span in spans for edge in span))
    return text, list(zip(edges[::2], edges[1::2], strict=True))


def note_token(key: int) -> str:
    """Stands for a row's number, which follows the import's order, and so perhaps the arms."""
    return salted_hmac("note", str(key), algorithm="sha256").hexdigest()[:16]


def note_facts(study: Study, patient: Patient, day: date, note_type: str) -> dict[str, Any]:
    return {
        "patient": patient.code if study.blind else patient.external_id,
        "note_type": blinded(study, patient.external_id, note_type)[0],
        "study_day": (day - patient.index_date).days if patient.index_date else None,
        "note_date": None if study.blind else day.isoformat(),
    }


@prepared
def _with_notes(items: list[int]) -> QuerySet[Item, Any]:
    return Item.objects.filter(In(F("pk"), items)).values_list(
        *("id", "chart", "chart__read", "note", "predates", "start", "end", "date"),
        *("chart__index_date", "note__patient__external_id", "note__patient__code"),
        *("note__columns", "note__body__text"),
    )


def blind_notes(protocol: Protocol, item_ids: list[int]) -> dict[int, BlindNote]:
    return {row[0]: _blind(protocol, row) for row in _with_notes(item_ids)}


def blind_note(protocol: Protocol, item_id: int) -> BlindNote:
    return blind_notes(protocol, [item_id])[item_id]


def _blind(protocol: Protocol, row: tuple[Any, ...]) -> BlindNote:
    item, chart, read, note, predates, start, end, day = row[:8]
    study, (index_date, patient_id, code, columns, text) = protocol.outcome.study, row[8:]
    patient = Patient(external_id=patient_id, code=code, index_date=index_date)
    about = note_facts(study, patient, day, columns.get("note_type", ""))
    about |= {"predates": predates} | ({"note_date": day.isoformat()} if protocol.asks_date else {})
    shown = blinded(study, patient_id, text, (start, end))
    return BlindNote(protocol, item, chart, read > 0, note, patient_id, about, *shown)
