"""The tables of codes, labels, samples and whole-chart readings."""

from collections.abc import Sequence

from analysis.exports import columns as c
from analysis.exports.columns import Column, Sheet
from studies.models import Code, Label, Outcome, Reading, Sample, SampledPatient, Study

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


def samples(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    """Strata go by number, as their names hold roster values."""
    purposes = tuple(Sample.Purpose.values)
    sources = {
        "patient__external_id": c.PATIENT_ID,
        "sample__outcome__key": c.OUTCOME,
        "sample": Column("sample", "integer", "The sample's number"),
        "sample__purpose": Column("purpose", "text", "What it was drawn for", True, purposes),
        "sample__seed": Column("seed", "integer", "Its random seed"),
        "stratum": Column("stratum", "integer", "The patient's stratum, from 0"),
        "weight": Column("weight", "number", "How many patients this one stands for"),
    }
    found = SampledPatient.objects.filter(sample__outcome__in=chosen)
    return Sheet(list(sources.values()), found.values_list(*sources).iterator())


def readings(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    sources = {
        "id": Column("reading_id", "integer", "A person's later reading replaces their earlier"),
        "note__patient__external_id": c.PATIENT_ID,
        "outcome__key": c.OUTCOME,
        "note__external_id": c.NOTE_ID,
        "note__date": c.NOTE_DATE,
        "user__username": c.USER,
    }
    decides = Column("decides", "integer", "1 if it settles a disagreement")
    label = Column("label", "integer", "1 for a marked passage, 0 for a note with none")
    found = Reading.objects.filter(outcome__in=chosen).order_by("id")
    rows = (
        (*row, int(settles), *mark, int(bool(marks)))
        for *row, settles, marks in found.values_list(*sources, "decides", "marks").iterator()
        for mark in marks or [(None, None)]
    )
    return Sheet([*sources.values(), decides, c.START, c.END, label], rows)
