"""Making Django and the database ready for a command."""

import os

import django
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from studies.locks import exclusive
from studies.refusal import Refusal


def _is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def start() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "chartsift.settings"
    try:
        django.setup()
    except OSError as error:
        raise Refusal(
            f"Cannot use {error.filename} ({error.strerror}). Set CHARTSIFT_HOME to another folder."
        ) from None
    try:
        with exclusive("migrations"):
            if _is_behind():
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except OperationalError as error:
        raise Refusal(f"Cannot use the database: {error}") from None
