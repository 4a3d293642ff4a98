from pathlib import Path

import click
from django.conf import settings
from django.core.files import File

from chartsift.cli.finding import find_outcomes, find_study, outcome_option
from chartsift.cli.waiting import wait_for
from studies.importing.dates import ORDERS
from studies.importing.uploads import keep_upload, start_import
from studies.models import Import
from studies.refusal import Refusal


@click.command("import")
@click.argument("content", type=click.Choice(Import.Kind.values))
@click.argument("slug")
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@outcome_option
@click.option(
    "--map", "pairs", multiple=True, metavar="FIELD=COLUMN", help="Name a field's column."
)
@click.option("--date-order", type=click.Choice(list(ORDERS)), help="Where no date settles it.")
def import_command(
    content: str, slug: str, path: Path, key: str | None, pairs: tuple[str], date_order: str | None
) -> None:
    """Import a file, whole or not at all."""
    study, outcome = find_study(slug), None
    if not all("=" in pair for pair in pairs):
        raise Refusal("Write --map as FIELD=COLUMN, like --map patient_id=MRN.")
    if content == Import.Kind.SCORES:
        outcome, *others = find_outcomes(study, key)
        if others:
            raise Refusal("Say which outcome the scores are for, with --outcome KEY.")
    name = path.name
    if settings.REDIS_URL:  # the worker may not see this command's files
        with path.open("rb") as file:
            path = keep_upload(File(file))
    job = start_import(
        study=study,
        content=content,
        path=path,
        name=name,
        by=None,
        outcome=outcome,
        columns=dict(pair.split("=", 1) for pair in pairs),
        date_order=date_order,
    )
    wait_for(job)
