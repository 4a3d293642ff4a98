"""A scorer's misses and false alarms on a sample, as blind text to read."""

from typing import Any

import numpy as np

from abstraction.blinding import blind_passages, note_facts
from analysis.validation import Validation
from studies.models import NoteText

SHOWN = 50


def misses(validation: Validation) -> tuple[int, list[dict[str, Any]]]:
    """First those of patients whom review would lose altogether."""
    passages = validation.scored.passages
    wrong = np.flatnonzero(passages.label & (passages.score < validation.threshold))
    return _listed(validation, sorted(wrong, key=lambda n: not _is_lost(validation, n)))


def false_alarms(validation: Validation) -> tuple[int, list[dict[str, Any]]]:
    """The highest scores first."""
    passages = validation.scored.passages
    wrong = np.flatnonzero(~passages.label & (passages.score >= validation.threshold))
    mixed = np.random.default_rng(0).permutation(wrong)  # terms give them all one score
    return _listed(validation, sorted(mixed, key=lambda n: -passages.score[n]))


def _is_lost(validation: Validation, passage: int) -> bool:
    patient = validation.scored.passages.patient[passage]
    return bool(validation.scored.passages.label[passage]) and validation.delays[patient] is None


def _listed(validation: Validation, passages: list[Any]) -> tuple[int, list[dict[str, Any]]]:
    scored, study = validation.scored, validation.read.sample.outcome.study
    shown, notes = [], [validation.read.notes[scored.note[n]][1].id for n in passages[:SHOWN]]
    texts = NoteText.objects.in_bulk(notes)
    for n in passages[:SHOWN]:
        position, note = validation.read.notes[scored.note[n]]
        patient = validation.read.charts[position].member.patient
        text = texts[note.id].text
        text, [(start, end)] = blind_passages(
            study, patient.external_id, text, [scored.spans[n].tolist()]
        )
        facts = note_facts(study, patient, note.date, note.note_type)
        score = max(0, scored.passages.score[n])
        shown.append(
            {"text": text[start:end], "score": score, "is_lost": _is_lost(validation, n), **facts}
        )
    return len(passages), shown
