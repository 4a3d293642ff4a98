"""Importing the scores of a team's own model."""

import math
from collections import Counter, defaultdict
from collections.abc import Generator
from itertools import pairwise

from django.db import transaction

from screening.models import NoteScores, Run
from screening.packing import ScoredPassage, pack, unpack
from screening.runs import store_scores, unscreened
from studies.batches import batched
from studies.importing.extract import Extract
from studies.importing.numbers import decimal
from studies.importing.publishing import publish, remarks_on
from studies.importing.records import Record
from studies.jobs import Progress, Work
from studies.models import Import, Outcome, Study
from studies.query_plans import after_writing
from studies.refusal import Refusal
from studies.wording import count

IMPORTED = Outcome.Scorer.IMPORTED
_REMARKS = {
    "repeated": "Notes that already had these scores",
    "unscored": "Notes with no scores, whose patients are incomplete where those notes count",
}


def import_scores(source: Import, extract: Extract, outcome: Outcome) -> Work:
    """Scores that agree with the earlier ones join them. Any others take their place whole.

    Two models' scores are therefore never mixed under one threshold.
    """
    packed = yield from _read(extract, outcome)
    counts = Counter(notes=len(packed))
    earlier = outcome.runs.filter(scorer=IMPORTED, published=True).order_by("id").last()
    known = _agreeing_notes(earlier, packed) if earlier else None
    run = outcome.runs.create(scorer=IMPORTED, recipe={"import": source.pk})
    new = [note_id for note_id in packed if note_id not in (known or ())]
    stored = 0
    for batch in batched(new):
        yield Progress("Storing scores", stored / len(new))
        with transaction.atomic():
            store_scores(run, ((note_id, packed[note_id]) for note_id in batch), source.pk)
        stored += len(batch)
    after_writing(stored, NoteScores)
    with transaction.atomic():
        if earlier and known is not None:
            run.scores.update(run=earlier)
            run.delete()
            run = earlier
        Run.objects.filter(pk=run.pk).update(published=True)
        Outcome.objects.filter(pk=outcome.pk).update(scorer=IMPORTED)
        counts.update(
            new=len(new), repeated=len(packed) - len(new), unscored=unscreened(run).count()
        )
        lines = [f"Scores for {count(len(new), 'new note')}, for '{outcome.name}'."]
        if earlier and known is None:
            lines.append("They differ from the earlier scores, and take the place of them all.")
        if known is None:
            lines.append("A review that is already open uses them once you open a new version.")
        return publish(source, extract, counts, lines + remarks_on(counts, _REMARKS))


def _read(extract: Extract, outcome: Outcome) -> Generator[Progress, None, dict[int, bytes]]:
    published = outcome.study.notes.published()
    notes = {row[0]: row[1:] for row in published.values_list("external_id", "id", "length")}
    gathered: defaultdict[int, bytearray] = defaultdict(bytearray)
    first_record: dict[int, Record] = {}

    def gather(record: Record) -> None:
        # An exported table holds every outcome's scores.
        if "outcome" in record.source.others and record.others()["outcome"] in others:
            record.source.remarks["Rows for another outcome, left out"] += 1
            return
        known = notes.get(record.id("note_id"))
        if known is None:
            raise record.fault("note_id", "the study has no such note. Import the notes first")
        gathered[known[0]] += pack([(*record.span(known[1]), _read_score(record))])
        if known[0] not in first_record:
            first_record[known[0]] = Record(record.source, record.number, [])

    others = set(outcome.study.outcomes.exclude(pk=outcome.pk).values_list("key", flat=True))
    for number, _ in enumerate(extract.read(gather)):
        if not number % 5000:
            yield Progress("Reading scores", extract.fraction)
    if not gathered:
        raise Refusal("Every row is for another outcome.")
    packed = {}
    while gathered:
        note_id, unsorted = gathered.popitem()
        passages = sorted(set(unpack(unsorted)))
        if any(a[:2] == b[:2] for a, b in pairwise(passages)):
            raise first_record[note_id].fault("note_id", "this note has two scores for one passage")
        packed[note_id] = pack(passages)
    return dict(sorted(packed.items()))


def _read_score(record: Record) -> float:
    if 0 <= (score := decimal(record.value("score"))) <= 1:
        return score
    raise record.fault("score", "a score is a number from 0 to 1")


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


def _same(a: ScoredPassage, b: ScoredPassage) -> bool:
    # A spreadsheet keeps 15 digits.
    return a[:2] == b[:2] and math.isclose(a[2], b[2], rel_tol=1e-13)


def discard_empty_runs(study: Study) -> None:
    """Those that an import began and did not publish. A withdrawn run keeps no recipe."""
    Run.objects.filter(
        outcome__study=study, scorer=IMPORTED, published=False, recipe__has_key="import"
    ).delete()
