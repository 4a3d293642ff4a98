import sys

import click

from abstraction.drafts import save_outcome
from abstraction.models import Protocol
from abstraction.preview import Preview, preview
from abstraction.protocols import differences, draft_protocol, fingerprint, start_opening
from chartsift.cli.finding import find_outcomes, find_study, outcome_option
from chartsift.cli.waiting import wait_for
from screening.runs import check_can_screen, choose_scorer, start_screening
from studies.jobs import start_job
from studies.models import Job, Outcome
from studies.wording import count


@click.command("screen")
@click.argument("slug")
@outcome_option
@click.option("--scorer", type=click.Choice(Outcome.Scorer.values), help="Kept for next time.")
@click.option("--cascade/--no-cascade", default=None, help="Discard plain negatives first.")
@click.option("--threshold", type=click.FloatRange(0, 1), help="The lowest score that flags.")
def screen_command(
    slug: str, key: str | None, scorer: str | None, cascade: bool | None, threshold: float | None
) -> None:
    """Score the notes that are not scored yet. A stopped run carries on where it was."""
    outcomes = find_outcomes(find_study(slug), key)
    for outcome in outcomes:
        outcome.scorer = scorer or outcome.scorer
        check_can_screen(outcome)
    for outcome in outcomes:
        choose_scorer(outcome=outcome, scorer=outcome.scorer, cascade=cascade, by=None)
        if threshold is not None:
            outcome.threshold = threshold
            save_outcome(outcome=outcome, by=None)
        wait_for(start_screening(outcome=outcome, by=None))


@click.command("open")
@click.argument("slug")
@outcome_option
@click.option("--threshold", type=click.FloatRange(0, 1), help="The lowest score that flags.")
@click.option("--reread", is_flag=True, help="After a change of codebook, read everything again.")
@click.option("--dry-run", is_flag=True, help="Show the counts and changes, and stop there.")
def open_command(
    slug: str, key: str | None, threshold: float | None, reread: bool, dry_run: bool
) -> None:
    """Freeze the protocol and fill the queue. After a change, this opens a new version."""
    for outcome in find_outcomes(find_study(slug), key):
        if threshold is not None:
            outcome.threshold = threshold
        draft, current = draft_protocol(outcome, reread=reread), Protocol.of(outcome)
        changed = differences(outcome, current) if current else []
        if current and not changed:
            click.echo(
                f"{outcome.name}: version {current.version} is open, and nothing has changed."
            )
            if not dry_run:
                wait_for(start_job(study=outcome.study, kind=Job.Kind.UPDATE, by=None))
            continue
        seen = fingerprint(draft)
        _show(draft, preview(draft), changed)
        if "codebook" in changed and not reread:
            click.echo("Earlier verdicts still count. To have them read again, add --reread.")
        if dry_run:
            continue
        if current and sys.stdin.isatty():
            click.confirm(f"Open version {draft.version}?", abort=True)
        save_outcome(outcome=outcome, by=None)
        wait_for(start_opening(draft=draft, seen=seen, by=None, previewed=True))


def _show(draft: Protocol, found: Preview, changed: list[str]) -> None:
    n = found.counts
    click.echo(
        f"{draft.outcome.name}: {count(n['patients'], 'patient')}, {count(n['notes'], 'note')}, "
        f"{count(n['passages'], 'passage')}, {n['flagged']:,} flagged. Left out as outside the "
        f"window, not eligible or empty: {count(n['notes_left_out'], 'note')}."
    )
    if unseen := [term for term, hits in draft.hits if not hits]:
        click.echo(f"Terms found in no note: {' | '.join(unseen)}")
    if n["patients_unscreened"]:
        click.echo(f"Incomplete until their notes are scored: {n['patients_unscreened']:,}.")
    if changed:
        click.echo(
            f"Version {draft.version} changes {', '.join(changed)}, and with that "
            f"{count(len(found.changes), 'row')} of the outcome table."
        )
    for change in found.changes:
        click.echo(f"  {change.patient_id}: {change.before} -> {change.after}")
