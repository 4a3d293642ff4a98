from pathlib import Path
from typing import Any

import click

from abstraction.protocols import caveats
from analysis.exports.formats import FORMATS
from analysis.exports.tables import TABLES, Export, export_dictionary, export_table
from chartsift.cli.finding import find_outcomes, find_study, outcome_option
from chartsift.cli.writing import written_whole
from studies.refusal import Refusal
from studies.wording import count


@click.command("export")
@click.argument("slug")
@click.argument("table", type=click.Choice(list(TABLES)))
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
@outcome_option
@click.option("--redcap", is_flag=True, help="The outcomes, as a REDCap import file.")
@click.option("--deidentified", is_flag=True, help="Codes and study days, with no ids or text.")
@click.option("--unblinded", is_flag=True, help="Add arms and roster columns. This is logged.")
@click.option("--reason", default="", help="Why you unblind, for the audit log.")
def export_command(slug: str, table: str, out: Path, key: str | None, **options: Any) -> None:
    """Write a table as .csv, .xlsx, .parquet or .dta, with its data dictionary beside it."""
    study, extension = find_study(slug), out.suffix.lower().lstrip(".")
    if extension not in FORMATS:
        raise Refusal(f"The file's name must end in one of: {', '.join(f'.{e}' for e in FORMATS)}")
    outcome = find_outcomes(study, key)[0].key if key else None
    export = Export(table=table, format=extension, outcome=outcome, **options)
    described = out.with_suffix(".dictionary.csv")
    with written_whole(described) as dictionary, written_whole(out) as file:
        rows = export_table(study=study, export=export, out=file, by=None)
        export_dictionary(study=study, export=export, out=dictionary)
    click.echo(f"Wrote {count(rows, 'row')} to {out}, and its data dictionary to {described}.")
    if table in ("outcomes", "events"):
        for caveat in caveats(study):
            click.echo(caveat, err=True)
