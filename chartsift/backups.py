"""A whole installation as one ZIP, which loads into SQLite or PostgreSQL and any later release.

It holds a manifest, and a file of JSON lines for each table. The manifest names the migrations
whose schema those rows have, so a restore builds that schema, loads them and then upgrades.
"""

import base64
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any, BinaryIO
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DatabaseError, connection, connections, models, transaction
from django.db.migrations.executor import MigrationExecutor

from chartsift import home
from studies import audit
from studies.batches import batched, insert_rows
from studies.importing.files import unpacking
from studies.locks import exclusive
from studies.query_plans import after_writing
from studies.refusal import Refusal
from studies.seals import forget_the_head

FORMAT = 1
MANIFEST = "manifest.json"
# Django makes these again, or they only keep people signed in.
_LEFT_OUT = ("contenttypes", "auth", "sessions")
_DAMAGED = "This file is damaged, or is no Chartsift backup. Nothing was changed."
# From a manifest or a row of the wrong shape. Some of them quote the value.
_MISSHAPEN = (KeyError, ValueError, TypeError, AttributeError, RuntimeError, ValidationError)
_FEW_LARGE_ROWS, _MANY_SMALL_ROWS = 4, 500

Node = tuple[str, str]


def _tables(executor: MigrationExecutor, nodes: list[Node]) -> list[Any]:
    state = executor.loader.project_state(nodes)
    found = state.apps.get_models(include_auto_created=True)
    return [
        each for each in found if each._meta.app_label not in _LEFT_OUT and not each._meta.proxy
    ]


def _columns(table: Any) -> list[str]:
    return [each.attname for each in table._meta.fields]


@contextmanager
def _one_moment() -> Iterator[None]:
    """A snapshot that stops no writer. On SQLite, Django's own transaction would."""
    is_sqlite = connection.vendor == "sqlite"
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _rows(table: Any, names: list[str]) -> Iterator[tuple[Any, ...]]:
    is_large = table._meta.model_name in ("modelpart", "trainedmodel", "shortcuts", "cohort")
    ordered = table._base_manager.order_by("pk").values_list("pk", *names)
    rows = ordered
    while batch := list(rows[: _FEW_LARGE_ROWS if is_large else _MANY_SMALL_ROWS]):
        yield from (row[1:] for row in batch)
        rows = ordered.filter(pk__gt=batch[-1][0])


def _as_text(value: Any) -> str:
    if isinstance(value, date | UUID):
        return str(value)
    return base64.b64encode(value).decode()


def write_backup(out: Path | BinaryIO) -> int:
    """Returns the number of rows."""
    audit.log(None, "backup.made", by=None)
    executor, counts = MigrationExecutor(connection), {}
    nodes = executor.loader.graph.leaf_nodes()
    with (
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        _one_moment(),
    ):
        for table in _tables(executor, nodes):
            names, label = _columns(table), table._meta.label_lower
            with archive.open(label, "w", force_zip64=True) as file:
                number = 0
                for batch in batched(_rows(table, names), max_rows=20):
                    file.write(
                        "".join(json.dumps(row, default=_as_text) + "\n" for row in batch).encode()
                    )
                    number += len(batch)
            counts[label] = {"columns": names, "rows": number}
        # De-identified codes and the second factors rest on the secret key.
        about = {"format": FORMAT, "migrations": nodes, "secret_key": settings.SECRET_KEY}
        archive.writestr(MANIFEST, json.dumps(about | {"tables": counts}))
    return sum(each["rows"] for each in counts.values())  # type: ignore[misc]


def _checked_manifest(archive: zipfile.ZipFile, executor: MigrationExecutor) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads(archive.read(MANIFEST))
    manifest["migrations"] = [tuple(each) for each in manifest["migrations"]]
    if (
        manifest["format"] != FORMAT
        or not set(manifest["migrations"]) <= executor.loader.graph.nodes.keys()
    ):
        raise Refusal("A later release of Chartsift made this backup. Upgrade, and try again.")
    tables = _tables(executor, manifest["migrations"])
    expected = {each._meta.label_lower: sorted(_columns(each)) for each in tables}
    listed = {label: sorted(each["columns"]) for label, each in manifest["tables"].items()}
    if archive.testzip() or listed != expected or not listed.keys() <= set(archive.namelist()):
        raise Refusal(_DAMAGED)
    return manifest


def _holds_data() -> bool:
    """A study or an account, under the schema of any release."""
    present = connection.introspection.table_names()
    with connection.cursor() as cursor:
        for name in {"studies_study", "studies_user"}.intersection(present):
            cursor.execute(f"SELECT 1 FROM {name} LIMIT 1")
            if cursor.fetchone():
                return True
    return False


def check_holds_data() -> None:
    """A scheduled command that lacks the server's environment finds a new, empty installation."""
    if not _holds_data():
        raise Refusal(
            f"The installation in {settings.HOME} has no study and no account. "
            "Set CHARTSIFT_HOME and DATABASE_URL as they are for the server."
        )


def _check_can_take(key: bytes) -> None:
    if _holds_data():
        raise Refusal(
            "This installation holds data, which a restore would overwrite. Nothing was "
            "changed. Use a new CHARTSIFT_HOME, or a new database in DATABASE_URL."
        )
    if home.given_key().encode() not in (b"", key):
        raise Refusal(
            "CHARTSIFT_SECRET_KEY is not the key of this backup. Nothing was changed. "
            "Give it the value that it had then, or leave it unset."
        )


def _load(archive: zipfile.ZipFile, table: Any, described: dict[str, Any]) -> None:
    fields = [table._meta.get_field(name) for name in described["columns"]]
    database = connections["default"]

    def stored(field: Any, value: Any) -> Any:
        is_as_read = value is None or isinstance(field, models.JSONField)
        return field.get_db_prep_save(value if is_as_read else field.to_python(value), database)

    def prepared(line: bytes) -> list[Any]:
        return [stored(*each) for each in zip(fields, json.loads(line), strict=True)]

    with connection.cursor() as cursor:
        cursor.execute(f'DELETE FROM "{table._meta.db_table}"')
    with archive.open(table._meta.label_lower) as file:
        for lines in batched(file, len):
            insert_rows(table, described["columns"], list(map(prepared, lines)))
    if table._base_manager.count() != described["rows"]:
        raise Refusal(_DAMAGED)
    after_writing(described["rows"], table)


def restore_backup(path: Path) -> None:
    with exclusive("migrations"), exclusive("seals"):
        _load_whole(path)
        forget_the_head()
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        audit.log(None, "backup.restored", by=None)


def _load_whole(path: Path) -> None:
    try:
        with unpacking(_DAMAGED), zipfile.ZipFile(path) as archive:
            executor = MigrationExecutor(connection)
            manifest = _checked_manifest(archive, executor)
            _check_can_take(key := manifest["secret_key"].encode())
            _take_on_schema(executor, manifest["migrations"])
            tables = _tables(executor, manifest["migrations"])
            # Checked at the end. Row by row, SQLite would search whole tables for each new key.
            unchecked = connection.constraint_checks_disabled()
            with unchecked, transaction.atomic(), connection.cursor() as cursor:
                for table in tables:
                    _load(archive, table, manifest["tables"][table._meta.label_lower])
                connection.check_constraints()
                for sql in connection.ops.sequence_reset_sql(no_style(), tables):
                    cursor.execute(sql)
                (settings.HOME / home.SECRET_KEY).write_bytes(key)
    except _MISSHAPEN:
        raise Refusal(_DAMAGED) from None
    except DatabaseError as error:
        raise Refusal(
            f"The database refused the backup ({type(error).__name__}). It is still empty."
        ) from None


def _take_on_schema(executor: MigrationExecutor, nodes: list[Node]) -> None:
    """An empty database may be new, or may have this release's schema already."""
    applied = executor.loader.applied_migrations
    ahead = [node for node in nodes if node in applied]
    for targets in (ahead, nodes):  # Django goes back and forward in separate steps
        MigrationExecutor(connection).migrate(targets)
