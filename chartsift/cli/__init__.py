"""The command line. Each command's module is loaded once Django is ready."""

import logging
import os
from importlib import import_module
from typing import Any

import click
from django.conf import settings
from django.core.exceptions import ValidationError

from chartsift.startup import start
from studies import disk
from studies.refusal import Refusal

# Name: module, and the line in --help.
COMMANDS = {
    "demo": ("demo", "Run a synthetic study, apart from any real ones."),
    "serve": ("running", "Run the server."),
    "worker": ("running", "Run jobs from the database, through Celery."),
    "study": ("setup", "Create or change a study from a file."),
    "user": ("setup", "Add people to a study."),
    "import": ("importing", "Import a roster, notes, codes, features, labels or scores."),
    "withdraw": ("importing", "Take back an import that has not been reviewed."),
    "train": ("training", "Train a scorer on labels."),
    "screen": ("reviewing", "Cut notes into passages and score them."),
    "sample": ("validating", "Draw patients for whole-chart reading."),
    "validate": ("validating", "Measure the scorer on a validation sample."),
    "open": ("reviewing", "Freeze the protocol and fill the queue."),
    "phenotype": ("phenotyping", "Find a cohort's candidates and cases."),
    "match": ("phenotyping", "Match controls to the cases."),
    "enrol": ("phenotyping", "Make a cohort the roster of a new study."),
    "export": ("exporting", "Write a table to a file."),
    "report": ("validating", "Write the report."),
    "lock": ("closing", "Freeze a study's results under a fingerprint."),
    "unlock": ("closing", "Let a locked study change again."),
    "erase": ("closing", "Erase a patient or a study."),
    "verify": ("closing", "Check that the audit log is unaltered."),
    "backup": ("recovery", "Write everything to one file, while people work."),
    "restore": ("recovery", "Load a backup into an empty installation."),
    "power": ("power", "Power and sample size under misclassification."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, about) for name, (_, about) in COMMANDS.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if cmd_name == "power":  # which needs no database
            settings.configure(USE_I18N=False)
        elif cmd_name != "demo":  # which first moves to a folder of its own
            start(migrate=cmd_name != "restore")  # which needs the schema of its backup
        module = import_module(f"{__name__}.{COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        os.umask(0o077)  # whatever a command writes may hold patient data
        try:
            result = super().invoke(ctx)
            if ctx.invoked_subcommand not in ("power", "restore"):
                import_module("studies.seals").seal_new_entries()
            return result
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            raise click.ClickException(_in_words(error)) from None


def _in_words(error: Exception) -> str:
    if disk.is_full(error):
        return disk.FULL
    if isinstance(error, Refusal):
        return str(error)
    if isinstance(error, ValidationError):
        return " ".join(error.messages)
    if isinstance(error, OSError):
        return f"{error.filename or 'A file'}: {error.strerror}."
    logging.getLogger(__name__).error("The command failed", exc_info=error)
    return "An unexpected error stopped the command."


@click.group(cls=_Commands)
@click.version_option(package_name="chartsift")
def main() -> None:
    """NLP-screened, blinded chart abstraction."""
