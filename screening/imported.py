"""Importing the scores of a team's own model."""

import math
from collections import Counter, defaultdict
from collections.abc import Generator
from itertools import pairwise

from django.db import transaction

from screening.models import Run
from screening.packing import Scored, pack, unpack
from screening.runs import store_scores, unscreened
from studies.batches import batched
from studies.importing.publishing import publish
from studies.importing.records import Record, Records
from studies.jobs import Progress, Work
from studies.models import Import, Outcome
from studies.refusal import Refusal
from studies.wording import count

IMPORTED = Outcome.Scorer.IMPORTED


def import_scores(source: Import, records: Records, outcome: Outcome) -> Work:
    """Scores that agree with the earlier ones join them. Any others take their place whole.

    Two models' scores are therefore never mixed under one threshold.
    """
    outcome.runs.filter(scorer=IMPORTED, published=False).delete()
    packed = yield from _read(records, outcome)
    counts = Counter(notes=len(packed))
    earlier = outcome.runs.filter(scorer=IMPORTED).order_by("id").last()
    known = _agreeing_notes(earlier, packed) if earlier else None
    run = outcome.runs.create(scorer=IMPORTED, recipe={"import": source.pk})
    new = [note_id for note_id in packed if note_id not in (known or ())]
    stored = 0
    for batch in batched(new):
        yield Progress("Storing scores", stored / len(new))
        with transaction.atomic():
            store_scores(run, ((note_id, list(unpack(packed[note_id]))) for note_id in batch))
        stored += len(batch)
    with transaction.atomic():
        if earlier and known is not None:
            run.scores.update(run=earlier)
            run.delete()
            run = earlier
        Run.objects.filter(pk=run.pk).update(published=True)
        Outcome.objects.filter(pk=outcome.pk).update(scorer=IMPORTED)
        counts.update(new=len(new), unscored=unscreened(run).count())
        publish(source, counts)
    lines = [f"Imported scores for {count(len(new), 'note')}. '{outcome.name}' now uses them."]
    if earlier and known is None:
        lines.append(
            "They differ from the earlier scores, and replace them all. "
            "A review that is already open keeps the earlier ones until you open a new version."
        )
    if counts["unscored"]:
        lines.append(
            f"Notes with no scores: {counts['unscored']:,}. "
            "Where such a note counts for the outcome, its patient stays incomplete."
        )
    return "\n".join(lines)


def _read(records: Records, outcome: Outcome) -> Generator[Progress, None, dict[int, bytes]]:
    published = outcome.study.notes.filter(source__published=True)
    notes = {row[0]: row[1:] for row in published.values_list("external_id", "id", "length")}
    gathered: defaultdict[int, bytearray] = defaultdict(bytearray)
    first_row: dict[int, int] = {}
    for record in records:
        known = notes.get(record.id("note_id"))
        if known is None:
            raise record.fault("note_id", "the study has no such note. Import the notes first")
        gathered[known[0]] += pack([_passage(record, length=known[1])])
        first_row.setdefault(known[0], record.number)
        if not record.number % 5000:
            yield Progress("Reading scores", records.fraction)
    packed = {}
    while gathered:
        note_id, unsorted = gathered.popitem()
        passages = sorted(set(unpack(unsorted)))
        if any(a[:2] == b[:2] for a, b in pairwise(passages)):
            raise Refusal(f"The note of row {first_row[note_id]:,} has two scores for one passage.")
        packed[note_id] = pack(passages)
    return dict(sorted(packed.items()))


def _passage(record: Record, length: int) -> Scored:
    start, end, score = (
        record.number_in("start"),
        record.number_in("end"),
        record.number_in("score"),
    )
    if start < 0 or not start.is_integer():
        raise record.fault("start", "an offset is a whole number from 0")
    if end <= start or not end.is_integer():
        raise record.fault("end", "the end must be a whole number above the start")
    if end > length:
        raise record.fault(
            "end", f"the note has only {length:,} characters. Offsets count characters, from 0"
        )
    if not 0 <= score <= 1:
        raise record.fault("score", "a score is a number from 0 to 1")
    return int(start), int(end), score


def _agreeing_notes(run: Run, packed: dict[int, bytes]) -> set[int] | None:
    """The notes that the run already has, or None if it scores any of them otherwise."""
    known = set()
    for note_id, stored in run.scores.values_list("note", "packed").iterator():
        if note_id in packed:
            old, new = list(unpack(stored)), list(unpack(packed[note_id]))
            if len(old) != len(new) or not all(map(_same, old, new)):
                return None
            known.add(note_id)
    return known


def _same(a: Scored, b: Scored) -> bool:
    # A spreadsheet keeps 15 digits.
    return a[:2] == b[:2] and math.isclose(a[2], b[2], rel_tol=1e-13)
