"""What roster and note imports share: patient rows, and who has notes."""

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator

from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet

from studies.models import FeatureRow, Note, Patient, Study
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
    return study.patients.filter(Exists(notes), erased=False)


def with_data(study: Study) -> QuerySet[Patient]:
    """The cohort of a study that has no roster."""
    counts = FeatureRow.objects.filter(patient=OuterRef("pk"), source__published=True)
    return with_notes(study) | study.patients.filter(Exists(counts), erased=False)


def recount_notes(study: Study) -> None:
    """Call whenever notes come, go or change their use."""
    enrolled = Q(patient__enrolled=True)
    # Erasing a note leaves the other patients' notes as complete as they were.
    dating = (enrolled & Q(words__gt=0)) | Q(patient__erased=True, length__gt=0)
    found = study.notes.published().aggregate(
        n=Count("id", filter=enrolled), last=Max("date", filter=dating)
    )
    study.notes_in_use, study.latest_note_date = found["n"], found["last"]
    study.save(update_fields=["notes_in_use", "latest_note_date"])


def _loosely(patient_id: str) -> str:
    return patient_id.casefold().removesuffix(".0").replace(",", "").lstrip("0")


def refuse_lookalike_ids(on_roster: Iterable[str], in_notes: Iterable[str]) -> None:
    """A patient whose notes came under a damaged id would be exported as lacking them."""
    roster, notes = set(on_roster), set(in_notes)
    unmatched = set(map(_loosely, notes - roster))
    if lookalikes := sum(_loosely(each) in unmatched for each in roster):
        raise Refusal(
            f"For {count(lookalikes, 'patient')}, the id on the roster and the id in the notes "
            "differ only by leading zeros, number format or case. Excel drops leading zeros "
            "when it saves a file. Export it again with the ids as text, so that both agree."
        )


ROSTER_REMARKS = {
    "repeated": "Already known, and not stored again",
    "patients_not_on_roster": "Patients who are not on the roster",
    "rows_not_on_roster": "Their rows, set aside unless a later roster lists them",
}


class Arrivers:
    """The patients whom a file's rows name. An unknown one gets a row, and is not enrolled."""

    def __init__(self, study: Study) -> None:
        self._study, self._codes = study, unused_codes(study)
        self._keys = dict(study.patients.values_list("external_id", "id"))
        self.roster = set(
            study.patients.filter(enrolled=True).values_list("external_id", flat=True)
        )
        self.rows: Counter[str] = Counter()

    def keys_of(self, patient_ids: Iterable[str]) -> dict[str, int]:
        named = Counter(patient_ids)
        self.rows.update(named)
        added = Patient.objects.bulk_create(
            Patient(study=self._study, external_id=each, code=next(self._codes))
            for each in named
            if each not in self._keys
        )
        self._keys.update((patient.external_id, patient.pk) for patient in added)
        return self._keys

    def against_roster(self) -> dict[str, int]:
        refuse_lookalike_ids(self.roster, self.rows)
        outsiders = self.rows.keys() - self.roster if self._study.has_roster else set()
        return {
            "patients": len(self.rows),
            "patients_not_on_roster": len(outsiders),
            "rows_not_on_roster": sum(self.rows[each] for each in outsiders),
        }
