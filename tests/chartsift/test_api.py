import io
import re
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.test import Client

from abstraction import messages
from chartsift.workflows import HANDLERS
from studies.jobs import run_jobs
from studies.models import Study
from tests.cast import day, from_csv
from tests.installation import STUDY

BASE = "/api/v1/studies/new/"
NEW = {
    "slug": "new",
    "data_through": "2022-01-01",
    "outcomes": [{"key": "goc", "terms": ["hospice"]}],
}


@pytest.fixture
def admin(trial):
    person = trial.member("ada", "admin")
    person.post("/api/v1/studies/", expect=201, **NEW)
    return person


def finished(admin, job):
    run_jobs(Study.objects.get(slug="new").pk, HANDLERS)
    return admin.api.get(f"{BASE}jobs/{job['id']}/").json()


def upload(admin, text, **options):
    files = [ContentFile(text, "notes.csv")]
    return admin.api.post(BASE + "imports/", {"content": "notes", "file": files, **options})


@pytest.mark.parametrize(
    ("options", "locked_as"),
    [({"content": "labels", "outcome": "other"}, ""), ({"map": ["what=Who"]}, ""), ({}, "abc")],
)
def test_a_refused_upload_is_not_kept(admin, settings, tmp_path, options, locked_as):
    settings.UPLOADS = tmp_path
    Study.objects.filter(slug="new").update(locked_as=locked_as)
    assert upload(admin, "patient_id,label\np,1\n", **options).status_code == 409
    assert list(tmp_path.iterdir()) == []


def test_a_study_runs_through_the_api(admin):
    notes = f"Who,note_date,text\np,{day(1)},hospice\n"
    assert "no column for patient_id" in finished(admin, upload(admin, notes).json())["message"]
    job = finished(admin, upload(admin, notes, map=["patient_id=Who"]).json())
    assert admin.api.get(f"{BASE}imports/{job['id']}/").json()["counts"]["new"] == 1
    outcome = BASE + "outcomes/goc/"
    for step in ("screen/", "open/"):
        assert finished(admin, admin.post(outcome + step, expect=202))["state"] == "done"
    admin.answer(admin.post(outcome + "next/")["assignment"], "yes")
    assert admin.api.get(outcome + "progress/").json()["statuses"] == {
        "excluded": 0,
        "event": 1,
        "no_event": 0,
        "incomplete": 0,
    }
    table = admin.api.get(BASE + "exports/outcomes.csv", headers={"Accept": "text/csv"})
    assert from_csv(table.getvalue())[0]["event_date"] == day(1)
    assert admin.api.delete(f"{BASE}imports/{job['id']}/").status_code == 409

    settings = admin.api.get(BASE).json()
    settings["outcomes"][0]["stop"] = "any"
    assert admin.api.put(BASE, settings, content_type="application/json").json() == settings
    admin.post(outcome + "open/", expect=409)
    seen = admin.api.get(outcome + "open/").json()
    assert [change["after"] for change in seen["changes"]] == ["event"]
    job = admin.post(outcome + "open/", expect=202, fingerprint=seen["fingerprint"])
    assert "version 2" in finished(admin, job)["message"]


def test_creating_a_study_never_changes_one_that_exists(trial, admin):
    assert "already a study" in admin.post("/api/v1/studies/", expect=400, slug="TRIAL")["detail"]
    admin.post("/api/v1/studies/", expect=400, slug="other", windows=1)
    trial.member("ann").post("/api/v1/studies/", expect=403, slug="other")


def test_lists_come_in_pages(admin):
    first = admin.api.get("/api/v1/studies/?page_size=1").json()
    second = admin.api.get(first["next"]).json()
    assert [page["results"][0]["slug"] for page in (first, second)] == ["new", "trial"]
    assert (second["count"], second["next"]) == (2, None)


@pytest.mark.parametrize("option", ["deidentifed=true", "unblinded=true"])
def test_an_export_option_that_would_not_apply_is_refused(admin, option):
    assert admin.api.get(f"{BASE}exports/outcomes.csv?{option}").status_code == 400


def test_a_token_follows_its_users_role_until_it_is_revoked(trial):
    browser = trial.member("cy", "coordinator").browser
    secret = re.search(r'value="(\w{48})"', browser.post("/tokens/", {"name": "R"}).text)[1]
    script = Client(headers={"Authorization": f"Token {secret}"})

    def status():
        return script.get("/api/v1/studies/trial/exports/outcomes.csv").status_code

    assert status() == 403
    token = trial.member("cy", "admin").user.tokens.get(name="R")
    assert status() == 200
    trial.member("eve", "admin").browser.post("/tokens/", {"revoke": token.pk})
    assert status() == 200
    browser.post("/tokens/", {"revoke": token.pk})
    assert status() == 401


def test_the_schema_is_valid_and_the_review_replies_have_its_shapes(trial):
    call_command("spectacular", validate=True, fail_on_warn=True, stdout=io.StringIO())
    ann = trial.start(("p", 1, "hospice"), ("q", 1, "hospice")).member("ann")
    turn = ann.next()
    replies = [
        (messages.Turn, turn),
        (messages.Assigned, turn["assignment"]),
        (messages.WholeNote, ann.note(turn["assignment"])),
        (messages.Receipt, ann.answer(turn["assignment"], "no")),
        (messages.Recent, ann.api.get(ann.base + "recent/").json()[0]),
        (messages.Codebook, ann.api.get(ann.base + "codebook/").json()),
        (messages.OwnWork, ann.post(ann.base + "time/", sitting="1" * 32, seconds=0)),
    ]
    for shape, reply in replies:
        assert shape(data=reply).is_valid(raise_exception=True)
        assert reply.keys() == shape().fields.keys()


def test_the_python_example_in_the_docs_runs(installation):
    manual = (Path(__file__).parents[2] / "docs/api.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    installation.run("study", "apply", installation.write("study.toml", STUDY))
    installation.write("notes.csv", f"patient_id,note_date,text\n007,{day(1)},hospice\n")
    token = installation.run(
        "user", "add", "a", "--study", "trial", "--role", "admin", "--token"
    ).split()[-1]
    done = subprocess.run(
        [sys.executable, "-c", example.replace("http://127.0.0.1:8000", installation.serve())],
        cwd=installation.folder,
        env=installation.env | {"CHARTSIFT_TOKEN": token},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert "1 new note" in done.stdout, done.stderr
    assert "007" in done.stdout


def test_options_is_refused_and_does_not_crash(trial):
    assert trial.member("ada", "admin").api.options("/api/v1/studies/trial/").status_code == 405


@pytest.mark.parametrize("name", ['"\\ud800"', "[" * 5000 + "]" * 5000], ids=["half", "deep"])
def test_a_body_that_cannot_be_stored_or_parsed_is_refused(admin, name):
    body = f'{{"name": {name}}}'
    assert admin.api.put(BASE, body, content_type="application/json").status_code == 400


def test_the_schema_lists_the_options_of_power_and_the_keys_of_an_outcome(admin):
    schema = admin.api.get("/api/v1/schema/").json()
    options = schema["paths"]["/api/v1/power/"]["get"]["parameters"]
    assert {each["name"] for each in options if each.get("required")} == {"n1", "n2", "p1"}
    keys = schema["components"]["schemas"]["OutcomeSettings"]["properties"].keys()
    assert keys == admin.api.get(BASE).json()["outcomes"][0].keys()


def test_a_body_over_the_limit_is_refused_in_json(admin, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 100
    refusal = admin.post("/api/v1/studies/", expect=413, slug="other", name="a" * 100)
    assert "too large" in refusal["detail"]
