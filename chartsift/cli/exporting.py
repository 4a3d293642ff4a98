import tempfile
from pathlib import Path

import click

from abstraction.protocols import caveats
from analysis.exports.tables import TABLES, export_table
from chartsift.cli.finding import find_outcomes, find_study, outcome_option
from studies.refusal import Refusal
from studies.wording import count


@click.command("export")
@click.argument("slug")
@click.argument("table", type=click.Choice(list(TABLES)))
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
@outcome_option
@click.option("--unblinded", is_flag=True, help="Add arms and roster columns. This is logged.")
@click.option("--reason", default="", help="Why you unblind, for the audit log.")
def export_command(
    slug: str, table: str, out: Path, key: str | None, unblinded: bool, reason: str
) -> None:
    """Write a table to a file. The file appears whole, or not at all."""
    study = find_study(slug)
    outcome = find_outcomes(study, key)[0] if key else None
    if out.suffix.lower() != ".csv":
        raise Refusal("The file's name must end in .csv.")
    if not out.parent.is_dir():
        raise Refusal(f"There is no folder {out.parent}.")
    with tempfile.TemporaryDirectory(dir=out.parent) as folder:
        partial = Path(folder) / out.name
        with partial.open("wb") as file:
            rows = export_table(
                study=study,
                name=table,
                out=file,
                by=None,
                outcome=outcome,
                unblinded=unblinded,
                reason=reason,
            )
        partial.replace(out)
    click.echo(f"Wrote {count(rows, 'row')} to {out}.")
    if table in ("outcomes", "events"):
        for caveat in caveats(study):
            click.echo(caveat, err=True)
