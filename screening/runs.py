"""An outcome's runs: which fits its settings, and what it still lacks."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import OuterRef, QuerySet

from screening.models import NoteScores, Run, Shortcuts
from screening.packing import summary
from screening.recipes import latest_model, recipe_for
from studies import audit
from studies.batches import insert_rows
from studies.editing import save_changes
from studies.jobs import start_job
from studies.models import Job, Note, Outcome, User
from studies.query_plans import none_of
from studies.refusal import Refusal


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
    return run.outcome.study.notes.in_use().filter(none_of(scored), words__gt=0)


def store_scores(run: Run, notes: Iterable[tuple[int, bytes]], source: int | None = None) -> None:
    """Each note comes with its passages, packed."""
    rows = [(run.pk, source, note_id, *summary(packed), packed) for note_id, packed in notes]
    insert_rows(NoteScores, ["run", "source", "note", "passages", "top_score", "packed"], rows)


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
