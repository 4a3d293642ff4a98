"""Scoring the notes that a run lacks, a batch at a time. Idle workers take some of the batches."""

import json
from collections import Counter, deque
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial

from django.db import transaction
from django.db.models import QuerySet, Sum

from screening.cores import free_cores
from screening.models import Batch, NoteScores, Run
from screening.pool import score_batches
from screening.recipes import maker_of
from screening.runs import store_scores, unscreened
from screening.scorers import Scored, Unscored
from screening.training import check_transformer_is_installed
from studies import audit
from studies.batches import batched, insert_rows
from studies.jobs import Progress, finish, studies_awaiting_a_runner
from studies.locks import locked
from studies.models import Job, Note, Outcome
from studies.query_plans import after_writing
from studies.refusal import Refusal

# Less text than this does not repay starting another process.
CHARACTERS_FOR_A_PROCESS = 25_000_000
# A transformer's batch is small, so that a job can be stopped within seconds.
_SLOW_BATCH_CHARACTERS = 300_000


def screen(run: Run, job: Job) -> Generator[Progress, None, None]:
    """Scores every note that the run lacks, then makes the run visible."""
    if run.scorer == Outcome.Scorer.IMPORTED or (run.published and not unscreened(run).exists()):
        return
    step, limit = f"Screening for {run.outcome.name}", {}
    if run.scorer == Outcome.Scorer.TRANSFORMER:
        check_transformer_is_installed()
        from screening.shortcuts import shortcuts_of  # slow to load

        shortcuts = yield from shortcuts_of(run)
        limit = {"limit": _SLOW_BATCH_CHARACTERS * (10 if shortcuts.gate else 1)}
    done = run.scores.count()
    notes, batches = _lay_out(run, job, done, **limit), Batch.objects.filter(job=job, run=run)
    yield Progress(step, share := done / max(1, done + notes))
    with closing(_score(run, batches, _to_the_last(batches))) as scoring:
        for batch in scoring:
            yield Progress(step, share := max(share, batch.share_done))
    after_writing(notes, NoteScores)
    if unscreened(run).exists():  # its last batches were refused
        raise Refusal("The screening was interrupted. Try again, and it carries on.")
    with transaction.atomic():
        run.published = True
        run.save(update_fields=["published"])
        details = {"outcome": run.outcome.key, "run": run.pk, "notes": notes}
        audit.log(run.outcome.study, "screened", by=job.by, **details)


def free_batches() -> QuerySet[Batch]:
    return Batch.objects.filter(taken=False, job__state=Job.State.RUNNING)


def lend_a_hand() -> None:
    """Scores batches of another worker's job, until there is a job that nobody runs."""
    if first := free_batches().select_related("run__outcome").first():
        batches = free_batches().filter(job=first.job_id, run=first.run_id)
        taking = iter(lambda: None if studies_awaiting_a_runner() else _take(batches), None)
        finish(_score(first.run, batches, taking))


def _lay_out(run: Run, job: Job, done: int, **limit: int) -> int:
    """Returns the number of notes. Whoever still scores an earlier batch cannot store it."""
    Batch.objects.filter(job__study=job.study_id).delete()
    waiting = unscreened(run).order_by("id").values_list("id", "length").iterator()
    notes, found = 0, []
    for batch in batched(waiting, lambda note: note[1], **limit):
        ids, lengths = zip(*batch, strict=True)
        found.append((json.dumps(ids), sum(lengths), notes := notes + len(ids)))
    rows = [(job.pk, run.pk, False, *row, (done + n) / (done + notes)) for *row, n in found]
    with transaction.atomic():
        insert_rows(Batch, ["job", "run", "taken", "notes", "characters", "share_done"], rows)
    return notes


@transaction.atomic
def _take(batches: QuerySet[Batch]) -> Batch | None:
    if batch := locked(batches.filter(taken=False), skip_locked=True).first():
        Batch.objects.filter(pk=batch.pk).update(taken=True)
    return batch


def _to_the_last(batches: QuerySet[Batch]) -> Iterator[Batch]:
    """Then those that other workers hold, since they may have died."""
    own = set()
    for batch in iter(partial(_take, batches), None):
        own.add(batch.pk)
        yield batch
    for pk in sorted(set(batches.values_list("id", flat=True)) - own):
        yield from batches.filter(pk=pk)


def _score(
    run: Run, batches: QuerySet[Batch], taking: Iterator[Batch]
) -> Generator[Batch, None, None]:
    """Yields each batch once it is stored."""
    is_slow, held = run.scorer == Outcome.Scorer.TRANSFORMER, deque[Batch]()
    cut_alike = Run.objects.filter(
        outcome__study=run.outcome.study_id, recipe__passages=run.recipe["passages"]
    )
    earlier = cut_alike.exclude(pk=run.pk).order_by("published", "id").last()

    def texts() -> Iterator[list[Unscored]]:
        for batch in taking:
            held.append(batch)
            yield _read(batch, earlier)

    size = batches.aggregate(size=Sum("characters", default=0))["size"]
    with free_cores(None if is_slow else size // CHARACTERS_FOR_A_PROCESS) as cores:
        if is_slow:
            from screening.shortcuts import transformer_scorer  # slow to load

            scoring = score_batches(partial(transformer_scorer, run, cores), texts(), 1)
        else:
            scoring = score_batches(maker_of(run.recipe), texts(), cores)
        with closing(scoring):
            for scored in scoring:
                _store(run, held[0], scored)
                yield held.popleft()


def _read(batch: Batch, earlier: Run | None) -> list[Unscored]:
    """A note that an earlier run has cut is not cut again."""
    ids = batch.notes
    stored = earlier.scores.filter(note__in=ids).values_list("note", "packed") if earlier else ()
    spans = {note_id: bytes(packed) for note_id, packed in stored}
    rows = Note.objects.filter(id__in=ids).values_list("id", "columns", "body__text")
    return [
        Unscored(pk, columns.get("note_type", ""), text, spans.get(pk))
        for pk, columns, text in rows
    ]


@transaction.atomic
def _store(run: Run, batch: Batch, scored: Scored) -> None:
    """Only the first to finish a batch stores it, and nobody once its job has ended."""
    if not Batch.objects.filter(pk=batch.pk, job__state=Job.State.RUNNING).delete()[0]:
        return
    store_scores(run, scored.notes)
    if scored.hits:
        row = Run.objects.filter(pk=run.pk)
        row.update(hits=Counter(locked(row).get().hits) + scored.hits)
