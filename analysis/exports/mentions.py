"""The table of every match of every term, with its context."""

from collections.abc import Iterator, Sequence
from typing import Any

from analysis.exports import columns as c
from analysis.exports.columns import Column, Sheet
from screening.recipes import rules_of
from screening.text.context import NoteText
from screening.text.cues import CONTEXTS
from screening.text.passages import cut
from screening.texts import with_text
from studies.models import Outcome, Study

_MEANINGS = ("denied or absent", "in the past", "conditional or future", "about another person")


def mentions(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    columns = [
        c.NOTE_ID,
        Column("start", "integer", "Where the match starts in the note, in characters from 0"),
        Column("end", "integer", "Where the match ends, excluded"),
        Column("term", "text", "The term, as the outcome lists it", coded=True),
        *(
            Column(name, "integer", f"1 if it is {words}")
            for name, words in zip(CONTEXTS, _MEANINGS, strict=True)
        ),
        c.OUTCOME,
    ]
    return Sheet(columns, (row for outcome in chosen if outcome.terms for row in _rows(outcome)))


def _rows(outcome: Outcome) -> Iterator[tuple[Any, ...]]:
    """Dropped mentions are listed too, so that a team can see what dropping them would cost."""
    rules = rules_of(outcome)
    for note_id, columns, text in with_text(outcome.study.notes.in_use(), "external_id", "columns"):
        note = NoteText(text, columns.get("note_type", ""))
        for (start, end, term), found in rules.in_context(note, cut(text)):
            yield note_id, start, end, term, *(int(name in found) for name in CONTEXTS), outcome.key
