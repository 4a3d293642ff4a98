from pathlib import Path

import click

from abstraction.withdrawal import start_withdrawal
from chartsift.cli.finding import find_study, outcome_option
from chartsift.cli.waiting import wait_for
from studies.importing.dates import ORDERS
from studies.importing.mapping import parse_choices
from studies.importing.uploads import path_for_workers, start_import
from studies.models import Import
from studies.refusal import Refusal


@click.command("import")
@click.argument("content", type=click.Choice(Import.Kind.values))
@click.argument("slug")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@outcome_option
@click.option(
    "--map", "pairs", multiple=True, metavar="FIELD=COLUMN", help="Name a field's column."
)
@click.option("--date-order", type=click.Choice(list(ORDERS)), help="Where no date settles it.")
@click.option("--dry-run", is_flag=True, help="Check the file, and store nothing.")
def import_command(
    content: str,
    slug: str,
    path: Path,
    key: str | None,
    pairs: tuple[str],
    date_order: str | None,
    dry_run: bool,
) -> None:
    """Import a file, a folder or a ZIP archive, whole or not at all."""
    study = find_study(slug)
    columns = parse_choices(pairs)
    job = start_import(
        study=study,
        content=content,
        outcome=key,
        path=path_for_workers(study, path),
        by=None,
        columns=columns,
        date_order=date_order,
        dry_run=dry_run,
    )
    wait_for(job)
    if not dry_run:
        click.echo(f"This is import {job.pk}.")


@click.command("withdraw")
@click.argument("slug")
@click.argument("number", type=click.IntRange(1, 2**62), required=False)
def withdraw_command(slug: str, number: int | None) -> None:
    """Take back the import with this NUMBER, if nobody has reviewed it. Without one, list them."""
    sources = find_study(slug).imports.filter(published=True).order_by("id")
    if number is None:
        for each in sources:
            click.echo(f"{each.job_id}\t{each.created_at:%Y-%m-%d}\t{each.kind}\t{each.file_name}")
    elif source := sources.filter(job=number).first():
        wait_for(start_withdrawal(source=source, by=None))
    else:
        raise Refusal(f"The study has no import {number}. Leave the number out to list them.")
