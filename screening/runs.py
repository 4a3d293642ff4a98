"""Screening a study's notes, a batch at a time."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from screening.cores import free_cores
from screening.models import NoteScores, Run, Shortcuts
from screening.packing import summary
from screening.pool import score_batches
from screening.recipes import latest_model, maker_of, recipe_for
from screening.scorers import Scored, Unscored
from screening.training import check_transformer_is_installed
from studies import audit
from studies.batches import batched, insert_rows
from studies.editing import save_changes
from studies.jobs import Progress, start_job
from studies.models import Job, Note, Outcome, User
from studies.refusal import Refusal

# Less text than this does not repay starting another process.
CHARACTERS_FOR_A_PROCESS = 25_000_000
# A transformer's batch is small, so that a job can be stopped within seconds.
_SLOW_BATCH_CHARACTERS = 300_000


def _runs_for(outcome: Outcome) -> list[Run]:
    """The runs that fit the outcome's present settings, newest first."""
    runs = outcome.runs.filter(scorer=outcome.scorer).order_by("-id")
    if outcome.scorer == Outcome.Scorer.IMPORTED:
        return list(runs.filter(published=True))
    recipe = recipe_for(outcome)
    return [run for run in runs if run.recipe == recipe and holds_at(run, outcome.threshold)]


def holds_at(run: Run, threshold: float) -> bool:
    """False where a transformer's shortcuts lose too many of the flags at this threshold."""
    if run.scorer != Outcome.Scorer.TRANSFORMER:
        return True
    checks = Shortcuts.objects.filter(run=run).defer("gate")
    return all(check.hold_at(threshold) for check in checks)


def finished_run(outcome: Outcome) -> Run | None:
    return next((run for run in _runs_for(outcome) if run.published), None)


def check_can_screen(outcome: Outcome) -> None:
    if outcome.scorer == Outcome.Scorer.RULES and not outcome.terms:
        raise Refusal(f"'{outcome.name}' has no terms. Add some, or import your model's scores.")
    if outcome.is_trained and not latest_model(outcome):
        raise Refusal(
            f"'{outcome.name}' uses the {outcome.scorer} scorer, but has none. Train it first."
        )
    if not outcome.study.notes.in_use().exists():
        raise Refusal("There are no notes to screen. Import notes of the study's patients first.")
    if outcome.scorer == Outcome.Scorer.IMPORTED and not finished_run(outcome):
        raise Refusal(f"'{outcome.name}' uses imported scores, but has none. Import them first.")


def run_to_continue(outcome: Outcome) -> Run:
    check_can_screen(outcome)
    if runs := _runs_for(outcome):
        return finished_run(outcome) or runs[0]
    return outcome.runs.create(scorer=outcome.scorer, recipe=recipe_for(outcome))


def unscreened(run: Run) -> QuerySet[Note]:
    """A note with no text needs no score."""
    scored = NoteScores.objects.filter(run=run, note=OuterRef("pk"))
    return run.outcome.study.notes.in_use().filter(~Exists(scored), words__gt=0)


def store_scores(run: Run, notes: Iterable[tuple[int, bytes]], source: int | None = None) -> None:
    """Each note comes with its passages, packed."""
    rows = [(run.pk, source, note_id, *summary(packed), packed) for note_id, packed in notes]
    insert_rows(NoteScores, ["run", "source", "note", "passages", "top_score", "packed"], rows)


def screen(run: Run, *, by: User | None) -> Generator[Progress, None, None]:
    """Scores every note that the run lacks, then makes the run visible."""
    if run.scorer == Outcome.Scorer.IMPORTED:
        return
    waiting = list(unscreened(run).order_by("id").values_list("id", "length"))
    if run.published and not waiting:
        return
    hits = Counter(Run.objects.get(pk=run.pk).hits)
    step, done = f"Screening for {run.outcome.name}", run.scores.count()
    total = done + len(waiting)
    yield Progress(step, done / max(1, total))
    with closing(_scoring(run, waiting)) as scoring:
        for each in scoring:
            if isinstance(each, Scored):
                hits.update(each.hits)
                with transaction.atomic():
                    store_scores(run, each.notes)
                    Run.objects.filter(pk=run.pk).update(hits=hits)
                done += len(each.notes)
            yield each if isinstance(each, Progress) else Progress(step, done / total)
    with transaction.atomic():
        run.published = True
        run.save(update_fields=["published"])
        details = {"outcome": run.outcome.key, "run": run.pk, "notes": len(waiting)}
        audit.log(run.outcome.study, "screened", by=by, **details)


def _scoring(run: Run, waiting: list[tuple[int, int]]) -> Generator[Progress | Scored, None, None]:
    if run.scorer == Outcome.Scorer.TRANSFORMER:
        check_transformer_is_installed()
        from screening.shortcuts import transformer_scorer  # slow to load

        with free_cores() as cores:
            scorer = yield from transformer_scorer(run, cores)
            limit = _SLOW_BATCH_CHARACTERS * (10 if run.shortcuts.gate else 1)
            yield from score_batches(lambda: scorer, _batches(run, waiting, limit=limit), 1)
    else:
        with free_cores(sum(size for _, size in waiting) // CHARACTERS_FOR_A_PROCESS) as cores:
            yield from score_batches(maker_of(run.recipe), _batches(run, waiting), cores)


def _batches(run: Run, notes: list[tuple[int, int]], **limit: int) -> Iterator[list[Unscored]]:
    """A note that another run has cut is not cut again."""
    cut_alike = Run.objects.filter(
        outcome__study=run.outcome.study_id, recipe__passages=run.recipe["passages"]
    )
    earlier = cut_alike.exclude(pk=run.pk).order_by("published", "id").last()
    for batch in batched(notes, lambda note: note[1], **limit):
        ids = [note_id for note_id, _ in batch]
        stored = (
            earlier.scores.filter(note__in=ids).values_list("note", "packed") if earlier else ()
        )
        spans = {note_id: bytes(packed) for note_id, packed in stored}
        rows = Note.objects.filter(id__in=ids).values_list("id", "columns", "body__text")
        yield [
            Unscored(pk, columns.get("note_type", ""), text, spans.get(pk))
            for pk, columns, text in rows
        ]


@transaction.atomic
def choose_scorer(*, outcome: Outcome, scorer: str, cascade: bool | None, by: User | None) -> None:
    """An open review keeps its own scorer until a new version is opened."""
    outcome.scorer = scorer
    if cascade is not None and scorer == Outcome.Scorer.TRANSFORMER:
        outcome.cascade = cascade
    elif cascade:
        raise Refusal("The cascade goes before the transformer scorer, and no other.")
    check_can_screen(outcome)
    if changes := save_changes(outcome, ["scorer", "cascade"]):
        audit.log(outcome.study, "outcome.changed", by=by, outcome=outcome.key, **changes)


def start_screening(*, outcome: Outcome, by: User | None) -> Job:
    # An import that is still running may bring the notes, so then the job itself checks.
    if not outcome.study.jobs.filter(state__in=Job.ACTIVE).exists():
        check_can_screen(outcome)
    return start_job(study=outcome.study, kind=Job.Kind.SCREEN, by=by, outcome=outcome.key)
