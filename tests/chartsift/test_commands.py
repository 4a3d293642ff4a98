"""The command line, as real processes."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from django.db import connection

from tests.cast import as_csv, day
from tests.installation import HEADER, OUTCOME, STUDY, Installation, eventually

ROOT = Path(__file__).parents[2]


def run_a_trial(installation):
    installation.set_up(["p"])
    installation.load("notes", [HEADER, ["p", day(3), "Hospice."]])
    assert "Screen the notes" in installation.run("open", "trial", ok=False)
    installation.run("screen", "trial")
    assert "1 flagged" in installation.run("open", "trial")
    call = installation.member("ann", "abstractor")
    installation.serve()
    held = call(OUTCOME + "next/").json()["assignment"]
    reply = call(f"assignments/{held['id']}/verdict/", json={"verdict": "yes"})
    assert reply.json()["state"] == "done"
    [row] = installation.export("outcomes", "--unblinded")
    assert (row["status"], row["event_date"], row["arm"]) == ("event", day(3), "A")


def test_a_trial_runs_from_the_command_line(installation):
    run_a_trial(installation)
    assert (installation.folder / "home").stat().st_mode & 0o077 == 0
    assert "nothing has changed" in installation.run("open", "trial")
    installation.run(
        "study", "apply", installation.write("study.toml", STUDY.replace("30]", "40]"))
    )
    assert "p: event on" in installation.run("open", "trial", "--dry-run")
    assert installation.export("outcomes")[0]["protocol_version"] == "1"


@pytest.mark.postgres
@pytest.mark.skipif(not os.environ.get("REDIS_URL"), reason="REDIS_URL is not set")
@pytest.mark.django_db(transaction=True)
def test_a_trial_runs_on_postgresql_and_redis_with_separate_workers(tmp_path):
    url = os.environ["DATABASE_URL"].rpartition("/")[0] + "/" + connection.settings_dict["NAME"]
    installation = Installation(tmp_path, DATABASE_URL=url, REDIS_URL=os.environ["REDIS_URL"])
    try:
        installation.start("worker")
        installation.start("worker")
        run_a_trial(installation)
    finally:
        installation.kill()


def test_an_import_that_is_killed_is_finished_by_the_servers_worker(installation):
    installation.set_up(["p"])
    rows = [["p", day(1), f"{n} " + "word " * 400] for n in range(20_000)]
    notes = installation.write("notes.csv", as_csv([HEADER, *rows]))

    def count(query):
        return installation.sql(f"SELECT count(*) FROM {query}")[0][0]

    installation.start("import", "notes", "trial", notes)
    eventually(lambda: count("studies_note"))
    installation.kill()
    assert installation.export("notes") == []
    installation.serve()
    eventually(lambda: not count("studies_job WHERE state != 'done'"))
    assert count("studies_note") == len(installation.export("notes")) == 20_000


def test_mistakes_get_plain_messages(installation):
    assert "There is no study 'none'" in installation.run("screen", "none", ok=False)
    assert "unencrypted" in installation.run("serve", "--host", "0.0.0.0", ok=False)


def test_manage_py_offers_the_same_commands_and_the_migrations_are_complete(installation):
    for words in (["export", "--help"], ["makemigrations", "--check", "--dry-run"]):
        command = [sys.executable, ROOT / "manage.py", *words]
        env = installation.env | {"DJANGO_SETTINGS_MODULE": "chartsift.settings"}
        assert subprocess.run(command, env=env, capture_output=True).returncode == 0


def test_the_wheel_carries_templates_and_static_files(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    for name in ("templates/base.html", "static/js/review.js", "demo/study.toml"):
        assert f"chartsift/{name}" in names
