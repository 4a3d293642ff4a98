"""What roster and note imports share: patient rows, and who has notes."""

import secrets
from collections.abc import Iterable, Iterator

from django.db.models import Exists, Max, OuterRef, QuerySet

from studies.models import Note, Patient, Study
from studies.refusal import Refusal
from studies.wording import count

# No vowels, so no words, and nothing that looks like another character.
_CODE_CHARACTERS = "BCDFGHJKMNPQRSTVWXZ23456789"


def unused_codes(study: Study) -> Iterator[str]:
    taken = set(study.patients.values_list("code", flat=True))
    while True:
        code = "P-" + "".join(secrets.choice(_CODE_CHARACTERS) for _ in range(6))
        if code not in taken:
            taken.add(code)
            yield code


def with_notes(study: Study) -> QuerySet[Patient]:
    notes = Note.objects.filter(patient=OuterRef("pk"), source__published=True)
    return study.patients.filter(Exists(notes))


def note_latest_date(study: Study) -> None:
    study.latest_note_date = study.notes.in_use().aggregate(latest=Max("date"))["latest"]
    study.save(update_fields=["latest_note_date"])


def _loosely(patient_id: str) -> str:
    return patient_id.casefold().removesuffix(".0").replace(",", "").lstrip("0")


def refuse_lookalike_ids(on_roster: Iterable[str], in_notes: Iterable[str]) -> None:
    """A patient whose notes came under a damaged id would be exported as having no notes."""
    roster, notes = set(on_roster), set(in_notes)
    unmatched = set(map(_loosely, notes - roster))
    if lookalikes := sum(_loosely(each) in unmatched for each in roster - notes):
        raise Refusal(
            f"For {count(lookalikes, 'patient')}, the id on the roster and the id in the notes "
            "differ only by leading zeros, number format or case. Excel drops leading zeros "
            "when it saves a file. Export it again with the ids as text, so that both agree."
        )
