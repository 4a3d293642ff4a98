"""Screening a study's notes, a batch at a time."""

from collections.abc import Generator, Iterable

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from screening.models import NoteScores, Run
from screening.packing import pack_apart, summary
from screening.scorers import recipe_for, scorer_from
from screening.text.context import NoteText
from screening.text.passages import cut
from studies import audit
from studies.batches import batched, insert_rows
from studies.jobs import Progress, start_job
from studies.models import Job, Note, Outcome, User
from studies.refusal import Refusal


def _runs_for(outcome: Outcome) -> list[Run]:
    """The runs that fit the outcome's present settings, newest first."""
    runs = outcome.runs.filter(scorer=outcome.scorer).order_by("-id")
    if outcome.scorer == Outcome.Scorer.IMPORTED:
        return list(runs.filter(published=True))
    return [run for run in runs if run.recipe == recipe_for(outcome)]


def finished_run(outcome: Outcome) -> Run | None:
    return next((run for run in _runs_for(outcome) if run.published), None)


def check_can_screen(outcome: Outcome) -> None:
    if outcome.scorer == Outcome.Scorer.RULES and not outcome.terms:
        raise Refusal(f"'{outcome.name}' has no terms. Add some, or import your model's scores.")
    if outcome.scorer == Outcome.Scorer.LINEAR and not outcome.trained.exists():
        raise Refusal(f"'{outcome.name}' uses a trained scorer, but has none. Train it first.")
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
    scorer = scorer_from(run.recipe)
    scorer.hits.update(Run.objects.get(pk=run.pk).hits)
    done = run.scores.count()
    total = done + len(waiting)

    for batch in batched(waiting, lambda note: note[1]):
        yield Progress(f"Screening for {run.outcome.name}", done / total)
        notes = Note.objects.filter(id__in=[note_id for note_id, _ in batch])
        rows = list(notes.values_list("id", "columns", "body__text"))
        cut_notes = [
            (NoteText(text, columns.get("note_type", "")), cut(text)) for _, columns, text in rows
        ]
        scored = zip(rows, cut_notes, scorer.score(cut_notes), strict=True)
        results = [(row[0], pack_apart(spans, scores)) for row, (_, spans), scores in scored]
        with transaction.atomic():
            store_scores(run, results)
            Run.objects.filter(pk=run.pk).update(hits=scorer.hits)
        done += len(batch)
    with transaction.atomic():
        run.published = True
        run.save(update_fields=["published"])
        details = {"outcome": run.outcome.key, "run": run.pk, "notes": len(waiting)}
        audit.log(run.outcome.study, "screened", by=by, **details)


def start_screening(*, outcome: Outcome, by: User | None) -> Job:
    # An import that is still running may bring the notes, so then the job itself checks.
    if not outcome.study.jobs.filter(state__in=Job.ACTIVE).exists():
        check_can_screen(outcome)
    return start_job(study=outcome.study, kind=Job.Kind.SCREEN, by=by, outcome=outcome.key)
