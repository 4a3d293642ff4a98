"""The tables of notes, passages and scores."""

from collections.abc import Sequence

from abstraction.models import Protocol
from analysis.exports import columns as c
from analysis.exports.columns import Column, Sheet, unused_name
from screening.models import Run
from screening.packing import unpack
from screening.runs import finished_run
from screening.text.passages import cut
from screening.texts import with_text
from studies.importing.fields import NOTE_LABELS, is_arm
from studies.models import Import, Outcome, Study
from studies.refusal import Refusal


def _without_arms(study: Study, names: list[str]) -> list[str]:
    """A column that holds nothing but arms is the arm, whatever its name."""
    arms, with_an_arm, with_more = {arm.casefold() for arm in study.arms}, set[str](), set[str]()
    for columns in study.notes.values_list("columns", flat=True).iterator() if arms else ():
        for name, value in columns.items():
            if value:
                (with_an_arm if value.casefold() in arms else with_more).add(name)
    return [name for name in names if name not in with_an_arm - with_more]


def notes(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    sources = study.imports.filter(kind=Import.Kind.NOTES, published=True).order_by("id")
    imported = [
        name for source in sources for name in source.columns if not is_arm(name, study.arm_columns)
    ]
    others = list(dict.fromkeys([*NOTE_LABELS, *imported]))
    others = _without_arms(study, others)
    columns = [
        c.PATIENT_ID,
        c.NOTE_ID,
        c.NOTE_DATE,
        Column("text", "text", "The note, as imported"),
    ]
    missing = Column("unreadable", "text", "Why some or all of the text is missing, if so")
    for name in others:
        own = unused_name(name, [*columns, missing])
        columns.append(Column(own, "text", "A column of the notes file"))
    found = with_text(
        study.notes.in_use(), "patient__external_id", "external_id", "date", "unreadable", "columns"
    )
    rows = (
        (*row, text, *(more.get(name, "") for name in others), unreadable)
        for *row, unreadable, more, text in found
    )
    return Sheet([*columns, missing], rows)


def passages(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    rows = (
        (note_id, start, end, text[start:end])
        for note_id, text in with_text(study.notes.in_use(), "external_id")
        for start, end in cut(text)
    )
    return Sheet([c.NOTE_ID, c.START, c.END, Column("text", "text", "The passage")], rows)


def _run(outcome: Outcome) -> Run | None:
    """The scores of the outcome's present settings, or else those that its review uses."""
    protocol = Protocol.of(outcome)
    return finished_run(outcome) or (protocol.run if protocol else None)


def scores(study: Study, chosen: Sequence[Outcome]) -> Sheet:
    runs = [run for outcome in chosen if (run := _run(outcome))]
    if not runs:
        raise Refusal("There are no scores yet. Screen the notes first.")
    rows = (
        (note_id, *passage, run.outcome.key)
        for run in runs
        for note_id, packed in run.scores.filter(note__in=study.notes.in_use())
        .order_by("note")
        .values_list("note__external_id", "packed")
        .iterator(500)
        for passage in unpack(packed)
    )
    score = Column("score", "number", "The passage's score, from 0 to 1")
    return Sheet([c.NOTE_ID, c.START, c.END, score, c.OUTCOME], rows)
