"""The tables of imported codes and labels."""

from collections.abc import Sequence

from analysis.exports import columns as c
from analysis.exports.columns import Column, Sheet
from studies.models import Code, Label, Outcome, Study

_IN_USE = {"source__published": True, "patient__enrolled": True}


def codes(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    sources = {
        "patient__external_id": c.PATIENT_ID,
        "date": Column("code_date", "date", "The day that the code was given"),
        "system": Column("system", "text", "The code system, as imported", coded=True),
        "code": Column("code", "text", "The code, as imported", coded=True),
    }
    found = Code.objects.filter(source__study=study, **_IN_USE).order_by("id")
    return Sheet(list(sources.values()), found.values_list(*sources).iterator())


def labels(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    sources = {
        "patient__external_id": c.PATIENT_ID,
        "outcome__key": c.OUTCOME,
        "note__external_id": c.NOTE_ID,
        "start": c.START,
        "end": c.END,
        "onset_date": Column("onset_date", "date", "When the condition began"),
        "value": Column("label", "integer", "1 or 0"),
    }
    found = Label.objects.filter(outcome__in=chosen, **_IN_USE).order_by("id")
    rows = ((*row, int(value)) for *row, value in found.values_list(*sources).iterator())
    return Sheet(list(sources.values()), rows)
