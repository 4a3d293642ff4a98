import json
import os
import sqlite3
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from django.db import connection, transaction

from chartsift import backups
from chartsift.backups import write_backup
from fuzz.bundles import unzipped, zipped
from studies.refusal import Refusal
from tests.cast import Trial, from_csv
from tests.installation import STUDY, Installation
from tests.screening.test_training import labelled, labelled_notes, train

TABLES = ("outcomes", "verdicts", "notes", "scores", "readings")


def exported(installation, table, *options):
    installation.run("export", "trial", table, "--out", "out.csv", *options)
    return from_csv((installation.folder / "out.csv").read_bytes())


@pytest.fixture
def elsewhere(tmp_path):
    """On PostgreSQL where the tests are, in a database of its own."""
    (folder := tmp_path / "elsewhere").mkdir()
    if connection.vendor != "postgresql":
        yield Installation(folder)
        return
    address = urlsplit(os.environ["DATABASE_URL"])._replace(path="/test_restored").geturl()
    with connection.cursor() as cursor:
        cursor.execute("CREATE DATABASE test_restored")
        yield Installation(folder, DATABASE_URL=address)
        cursor.execute("DROP DATABASE test_restored WITH (FORCE)")


@pytest.mark.django_db(transaction=True)
def test_a_restore_gives_identical_exports_on_either_database(installation, elsewhere, tmp_path):
    trial = labelled(labelled_notes())
    train(trial)
    trial.notes(("new", 1, "Comfort 😀 \r\n\u2028 yes"))
    trial.open()
    ann = trial.member("ann")
    ann.answer(ann.take(), "unsure", comment="Why?")
    trial.draw("validation", 1)
    ann.read_charts()
    write_backup(tmp_path / "first")
    installation.run("restore", "first")
    installation.run("backup", "second")
    elsewhere.run("restore", "../second")
    for table in TABLES:
        assert exported(elsewhere, table) == trial.export(table)
    assert exported(elsewhere, "events", "--deidentified") == trial.export(
        "events", deidentified=True
    )
    assert "now has the role" in elsewhere.run(
        "user", "add", "bob", "--study", "trial", "--role", "admin"
    )
    assert "as it was written" in elsewhere.run("verify")
    assert "backup.restored" in str(exported(elsewhere, "audit"))
    assert "would overwrite" in elsewhere.run("restore", "../first", ok=False)


@pytest.mark.django_db(transaction=True)
def test_a_backup_is_of_one_moment_and_stops_no_reviewer(tmp_path, monkeypatch):
    ann = Trial().start(("p", 1, "hospice yes")).member("ann")
    rows, served = backups._rows, []

    def review():
        served.extend(ann.read_all())
        connection.close()

    def with_a_verdict_part_way(table, names):
        yield from rows(table, names)
        if not served:
            ThreadPoolExecutor().submit(review).result(timeout=20)

    monkeypatch.setattr(backups, "_rows", with_a_verdict_part_way)
    write_backup(tmp_path / "backup")
    tables = json.loads(zipfile.ZipFile(tmp_path / "backup").read("manifest.json"))["tables"]
    assert (len(served), tables["abstraction.verdict"]["rows"]) == (1, 0)


def test_a_restore_under_a_running_server_or_another_key_spoils_no_seal(installation, tmp_path):
    installation.run("study", "apply", installation.write("study.toml", STUDY))
    installation.run("backup", "backup")
    (folder := tmp_path / "new").mkdir()
    keyed, new = Installation(folder, CHARTSIFT_SECRET_KEY="another"), Installation(folder)
    assert "not the key of this backup" in keyed.run("restore", "../backup", ok=False)
    try:
        new.start("worker")
        new.run("verify", ok=False)  # waits for the database to be made
        new.run("restore", "../backup")
        time.sleep(2.5)  # a worker seals every two seconds
        assert "as it was written" in new.run("verify")
    finally:
        new.kill()


def test_a_damaged_backup_changes_nothing(installation, tmp_path):
    assert "no study and no account" in installation.run("backup", "backup", ok=False)
    installation.run("study", "apply", installation.write("study.toml", STUDY))
    installation.run("backup", "backup")
    whole = (tmp_path / "backup").read_bytes()
    at = whole.index(b"studies.study") + 60
    (folder := tmp_path / "new").mkdir()
    new = Installation(folder)
    for damaged in (whole[:-100], whole[:at] + b"????" + whole[at + 4 :], b"patient_id\n"):
        (folder / "damaged").write_bytes(damaged)
        assert "is damaged" in new.run("restore", "damaged", ok=False)
    assert (
        sqlite3.connect(folder / "home/chartsift.sqlite3")
        .execute("SELECT * FROM sqlite_master")
        .fetchall()
        == []
    )


def test_an_older_schema_is_copied_before_its_upgrade_and_its_backup_restores(
    installation, tmp_path
):
    installation.run("study", "apply", installation.write("study.toml", STUDY))
    older = """
from pathlib import Path
from django.core.management import call_command
from django.db.migrations.graph import MigrationGraph
from chartsift.startup import start
start()
call_command("migrate", "analysis", "zero", verbosity=0)
call_command("migrate", "studies", "0004", verbosity=0)
from django.db import connection
from django.db.migrations.loader import MigrationLoader
applied = dict(sorted(MigrationLoader(connection).applied_migrations))
MigrationGraph.leaf_nodes = lambda self, app=None: list(applied.items())
from chartsift import backups
backups.audit.log = lambda *a, **k: None
backups.write_backup(Path("older"))
"""
    subprocess.run([sys.executable, "-c", older], cwd=tmp_path, env=installation.env, check=True)
    installation.run("export", "trial", "audit", "--out", "out.csv")
    copy = sqlite3.connect(tmp_path / "home/before-upgrade.sqlite3")
    assert copy.execute("SELECT slug FROM studies_study").fetchall() == [("trial",)]
    assert "phenotype" not in str(copy.execute("PRAGMA table_info(studies_outcome)").fetchall())

    (folder := tmp_path / "new").mkdir()
    new = Installation(folder)
    new.run(
        "export", "trial", "audit", "--out", "out.csv", ok=False
    )  # leaves today's schema, empty
    new.run("restore", "../older")
    assert [row["action"] for row in exported(new, "audit")][:2] == [
        "study.created",
        "outcome.created",
    ]


@pytest.mark.django_db(transaction=True)
def test_a_misshapen_backup_is_refused(tmp_path, settings):
    write_backup(path := tmp_path / "backup")
    whole, key = unzipped(path.read_bytes()), (settings.HOME / "secret_key").read_text()
    for old, new in [
        (b'"migrations": [', b'"migrations": [1.5, '),
        (b'"timed_from"', b'"timed_to"'),
        (b'+00:00"', b' Mrs Lane"'),
        (b'"secret_key": "', b'"secret_key": "\\ud800'),
    ]:
        path.write_bytes(zipped(whole.replace(old, new)))
        with pytest.raises(Refusal, match="is damaged"), transaction.atomic():
            backups.restore_backup(path)
    assert (settings.HOME / "secret_key").read_text() == key
