from pathlib import Path

import click

from chartsift.cli.finding import find_outcomes, find_study, outcome_option
from chartsift.cli.waiting import wait_for
from screening import training
from studies.refusal import Refusal

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("train")
@click.argument("slug")
@click.option("--scorer", type=click.Choice(["linear"]), default="linear")
@outcome_option
@click.option("--model", type=_FILE, help="Use this saved scorer, and train nothing.")
@click.option("--save", type=_FILE, help="Write the scorer to this file afterwards.")
def train_command(
    slug: str, scorer: str, key: str | None, model: Path | None, save: Path | None
) -> None:
    """Train a scorer on the imported labels, and make it the outcome's."""
    outcome, *others = find_outcomes(find_study(slug), key)
    if others:
        raise Refusal("Say which outcome to train for, with --outcome KEY.")
    if model:
        with model.open("rb") as file:
            training.load_model(
                outcome=outcome, content=file.read(training.MAX_MODEL_BYTES), by=None
            )
        click.echo(f"'{outcome.name}' now uses this scorer. Screen the notes next.")
    else:
        wait_for(training.start_training(outcome=outcome, by=None))
    if save:
        save.write_bytes(training.saved_model(outcome=outcome, by=None))
        click.echo(f"Wrote {save}. {training.PRIVACY}")
