"""Real processes that are killed, cut off or out of disk, and what they log."""

import json
import os
import resource
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest
import requests
from django.db import connection

from tests.cast import as_csv, day
from tests.chartsift.test_commands import HEADER, export
from tests.installation import STUDY, Installation, eventually

OUTCOME = "studies/trial/outcomes/goc/"


def load(installation, notes):
    installation.run("study", "apply", installation.write("study.toml", STUDY))
    roster = [["patient_id", "index_date"], *([p, day(0)] for p in sorted({n[0] for n in notes}))]
    for content, rows in (("roster", roster), ("notes", [HEADER, *notes])):
        installation.run("import", content, "trial", installation.write("in.csv", as_csv(rows)))


def served(installation):
    """Starts the server, and gives a function that calls its API as an admin."""
    added = installation.run("user", "add", "ann", "--study", "trial", "--role", "admin", "--token")
    address, headers = installation.serve(), {"Authorization": f"Token {added.split()[-1]}"}

    def call(path, method="post", **given):
        url = f"{address}/api/v1/{path}"
        return requests.request(method, url, headers=headers, timeout=60, **given)

    return call


def sql(installation, statement):
    path = installation.folder / "home/chartsift.sqlite3"
    with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as database:
        return database.execute(statement).fetchall()


@contextmanager
def full_disk(process):
    """Every write to a file fails."""
    before = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, before[1]))
    yield
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, before)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it needs Linux's prlimit")
def test_a_verdict_that_meets_a_full_disk_is_refused_and_later_stored_once(installation):
    load(installation, [["p", day(1), "Hospice."]])
    for command in ("screen", "open"):
        installation.run(command, "trial")
    call = served(installation)
    verdict = f"assignments/{call(OUTCOME + 'next/').json()['assignment']['id']}/verdict/"
    with full_disk(installation.running[-1]):
        assert call(verdict, json={"verdict": "yes"}).status_code == 500
    assert export(installation, "outcomes")[0]["status"] == "incomplete"
    for _ in range(2):
        assert call(verdict, json={"verdict": "yes"}).json()["stored"]
    installation.kill()
    assert len(export(installation, "verdicts")) == 1
    assert export(installation, "outcomes")[0]["event_date"] == day(1)


def test_training_and_screening_that_are_killed_are_finished_by_a_worker(installation):
    words = ["We talked of hospice.", "The knee is better."]
    notes = [[f"p{n % 60}", day(1), f"{words[n % 60 > 29]} {n} " * 20] for n in range(9000)]
    load(installation, notes)
    ids = sql(installation, "SELECT external_id, patient_id FROM studies_note ORDER BY id")
    labels = [["note_id", "label"], *([ids[n][0], int(n % 60 < 30)] for n in range(240))]
    installation.run("import", "labels", "trial", installation.write("in.csv", as_csv(labels)))
    unfinished = "SELECT state FROM studies_job WHERE state != 'done'"
    for command in ("train", "screen"):
        installation.start(command, "trial")
        eventually(lambda: sql(installation, unfinished + " AND step != ''"))
        installation.kill()
        assert sql(installation, unfinished) == [("running",)]
        installation.start("worker")
        eventually(lambda: not sql(installation, unfinished), seconds=90)
        installation.kill()
    installation.run("open", "trial")
    statuses = {row["patient_id"]: row["status"] for row in export(installation, "outcomes")}
    assert statuses == {f"p{n}": "incomplete" if n < 30 else "no_event" for n in range(60)}


@pytest.mark.postgres
@pytest.mark.skipif(not shutil.which("redis-server"), reason="redis-server is not installed")
@pytest.mark.django_db(transaction=True)
def test_work_goes_on_after_redis_and_the_database_connections_are_lost(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = os.environ["DATABASE_URL"].rpartition("/")[0] + "/" + connection.settings_dict["NAME"]
    installation = Installation(tmp_path, DATABASE_URL=url, REDIS_URL=f"redis://127.0.0.1:{port}/0")
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]

    def start_redis():
        process = subprocess.Popen(
            command, cwd=tmp_path, stdout=subprocess.DEVNULL, start_new_session=True
        )
        installation.running.append(process)
        return process

    def cut_off():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid != pg_backend_pid()"
            )

    def finished(job):
        reply = call(f"studies/trial/jobs/{job['id']}/", "get")
        return reply.ok and reply.json()["state"] == "done"

    try:
        redis = start_redis()
        installation.start("worker")
        load(installation, [["p", day(n), f"Hospice {n}."] for n in (1, 2)])
        call = served(installation)
        job = call(OUTCOME + "screen/").json()
        eventually(lambda: finished(job))
        redis.kill()
        job = call(OUTCOME + "open/").json()
        cut_off()
        start_redis()
        eventually(lambda: finished(job), seconds=90)
        held = eventually(lambda: call(OUTCOME + "next/")).json()["assignment"]
        for _ in range(2):
            cut_off()
            eventually(lambda: call(f"assignments/{held['id']}/verdict/", json={"verdict": "yes"}))
        assert len(export(installation, "verdicts")) == 1
        assert export(installation, "outcomes")[0]["event_date"] == day(1)
    finally:
        installation.kill()


def test_errors_are_logged_as_json_with_no_text_or_id_of_a_patient(installation):
    load(installation, [["MARKER-id", day(1), "Hospice MARKER-text."]])
    for command in ("screen", "open"):
        installation.run(command, "trial")
    call = served(installation)
    held = call(OUTCOME + "next/").json()["assignment"]
    for table in ("abstraction_verdict", "studies_note"):
        refuse = "BEGIN SELECT RAISE(ABORT, 'MARKER-text'); END"
        sql(installation, f"CREATE TRIGGER no_{table} BEFORE INSERT ON {table} {refuse}")
    body = {"verdict": "no", "comment": "MARKER"}
    assert call(f"assignments/{held['id']}/verdict/?MARKER", json=body).status_code == 500
    assert call("studies/MARKER-id/", "get").status_code == 404
    for date in (day(2), "MARKER-date"):
        file = ("MARKER.csv", as_csv([HEADER, ["MARKER-id", date, "MARKER-more"]]))
        assert call("studies/trial/imports/", data={"content": "notes"}, files={"file": file}).ok
    eventually(
        lambda: len(sql(installation, "SELECT 1 FROM studies_job WHERE state = 'failed'")) > 1
    )
    log = installation.log.read_text()
    assert "MARKER" not in log
    lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    lines = [line for line in lines if line["level"] == "ERROR"]
    assert [line["error"] for line in lines] == ["django.db.utils.IntegrityError"] * 2
    assert lines[0]["route"].endswith("/verdict/")
