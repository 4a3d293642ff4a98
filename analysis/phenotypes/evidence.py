"""One patient's timeline, and the evidence for each criterion, as blind text."""

from typing import Any

from abstraction.blinding import blinded
from analysis.phenotypes.features import Features
from screening.criteria.evaluating import Evidence, evaluate
from studies.jobs import finish
from studies.models import NoteText, Outcome, Patient

MOST_SHOWN, _AROUND = 300, 90


def evidence_for(outcome: Outcome, patient: Patient) -> dict[str, Any]:
    features = Features(outcome, Patient.objects.filter(pk=patient.pk))
    finish(features.gather())
    evidence = sorted(
        set(features.evidence[0]), key=lambda each: (each.day, each.feature, each.start)
    )
    rule = features.phenotype.rule
    met = evaluate(rule, evidence) if rule else {}
    listed = {*evidence[:MOST_SHOWN], *(each for found in met.values() for each in found.evidence)}
    texts = dict(
        NoteText.objects.filter(pk__in={each.note for each in listed}).values_list("note", "text")
    )

    def quoted(each: Evidence) -> dict[str, Any]:
        parts = ["", "", ""]
        if each.note:
            text, (a, b) = blinded(
                outcome.study, patient.external_id, texts[each.note], (each.start, each.end)
            )
            parts = [text[max(0, a - _AROUND) : a], text[a:b], text[b : b + _AROUND]]
        return {
            "feature": each.feature,
            "day": each.day,
            "is_code": each.note is None,
            "parts": parts,
        }

    return {
        "criteria": [
            (name, rule.texts[name], found, list(map(quoted, found.evidence)))
            for name, found in reversed(met.items())
            if rule
        ],
        "timeline": list(map(quoted, evidence[:MOST_SHOWN])),
        "more": max(0, len(evidence) - MOST_SHOWN),
    }
