from pathlib import Path

import click

from chartsift.cli.finding import find_outcome, find_study, outcome_option
from chartsift.cli.waiting import wait_for
from chartsift.cli.writing import check_folder_of, written_whole
from screening.model_files import PRIVACY, save_model
from screening.training import start_training
from studies.importing.uploads import path_for_workers
from studies.models import Outcome
from studies.refusal import Refusal


@click.command("train")
@click.argument("slug")
@click.option("--scorer", type=click.Choice(Outcome.TRAINED), default="linear")
@outcome_option
@click.option("--model", default="", help="A name on Hugging Face, a folder, or a saved scorer.")
@click.option("--as-is/--fine-tune", default=None, help="A saved scorer is used as it is.")
@click.option("--label", default="", help="Which of a classifier's labels is the event.")
@click.option(
    "--save",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the scorer to this file afterwards.",
)
def train_command(
    slug: str,
    scorer: str,
    key: str | None,
    model: str,
    as_is: bool | None,
    label: str,
    save: Path | None,
) -> None:
    """Train a scorer on the labels, or take one from elsewhere, and make it the outcome's."""
    outcome = find_outcome(find_study(slug), key)
    if save:
        check_folder_of(save)
    source: str | Path = model
    if model and Path(model).exists():
        source = path_for_workers(outcome.study, Path(model))
    elif model.startswith((".", "/", "~")) or model.endswith((".npz", ".zip")):
        raise Refusal(f"There is no file or folder {model}.")
    job = start_training(
        outcome=outcome,
        scorer=scorer,
        model=source,
        as_is=as_is,
        label=label,
        may_download=True,
        by=None,
    )
    wait_for(job)
    if save:
        outcome.refresh_from_db()
        with written_whole(save) as out:
            save_model(outcome=outcome, scorer=outcome.scorer, out=out, by=None)
        click.echo(f"Wrote {save}. {PRIVACY}")
