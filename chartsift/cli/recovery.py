from pathlib import Path

import click

from chartsift.backups import check_holds_data, restore_backup, write_backup
from chartsift.cli.writing import written_whole


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup_command(file: Path) -> None:
    """Write every study, account and verdict to FILE. People can go on working."""
    check_holds_data()
    with written_whole(file) as out:
        rows = write_backup(out)
    click.echo(
        f"Wrote {rows:,} rows to {file}. It holds patient text and the secret key, unencrypted."
    )


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore_command(file: Path) -> None:
    """Load a backup into an empty installation, on SQLite or PostgreSQL."""
    restore_backup(file)
    click.echo("Restored. Start the server again if it was running.")
