"""Making Django and the database ready for a command."""

import logging
import os
import sqlite3
from contextlib import closing

import django
from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from chartsift.home import BEFORE_UPGRADE
from studies.locks import exclusive
from studies.refusal import Refusal


def _is_behind() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def _keep_a_copy() -> None:
    """Of an embedded database that is about to be migrated. Each copy replaces the last."""
    if connection.vendor == "sqlite" and connection.introspection.table_names():
        with closing(sqlite3.connect(partial := settings.SCRATCH / BEFORE_UPGRADE)) as copy:
            connection.connection.backup(copy)
        partial.replace(settings.HOME / BEFORE_UPGRADE)


def start(*, migrate: bool = True) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "chartsift.settings"
    logging.captureWarnings(True)  # a library's warning may quote a cell
    try:
        django.setup()
    except OSError as error:
        raise Refusal(
            f"Cannot use {error.filename} ({error.strerror}). Set CHARTSIFT_HOME to another folder."
        ) from None
    try:
        with exclusive("migrations"):
            if migrate and _is_behind():
                _keep_a_copy()
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except OperationalError as error:
        raise Refusal(f"Cannot use the database: {error}") from None
