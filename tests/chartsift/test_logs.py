"""What a real server and its worker log."""

import json

from tests.cast import as_csv, day
from tests.installation import HEADER, OUTCOME, eventually


def test_errors_are_logged_as_json_with_no_text_or_id_of_a_patient(installation):
    installation.set_up(["MARKER-id"])
    installation.load("notes", [HEADER, ["MARKER-id", day(1), "Hospice MARKER-text."]])
    for command in ("screen", "open"):
        installation.run(command, "trial")
    call = installation.member("ann", "admin")
    installation.serve()
    held = call(OUTCOME + "next/").json()["assignment"]
    for table in ("abstraction_verdict", "studies_note"):
        refuse = "BEGIN SELECT RAISE(ABORT, 'MARKER-text'); END"
        installation.sql(f"CREATE TRIGGER no_{table} BEFORE INSERT ON {table} {refuse}")
    body = {"verdict": "no", "comment": "MARKER"}
    assert call(f"assignments/{held['id']}/verdict/?MARKER", json=body).status_code == 500
    assert call("studies/MARKER-id/", "get").status_code == 404
    for date in (day(2), "MARKER-date"):
        file = ("MARKER.csv", as_csv([HEADER, ["MARKER-id", date, "MARKER-more"]]))
        assert call("studies/trial/imports/", data={"content": "notes"}, files={"file": file}).ok
    eventually(
        lambda: len(installation.sql("SELECT 1 FROM studies_job WHERE state = 'failed'")) > 1
    )
    log = installation.log.read_text()
    assert "MARKER" not in log
    lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    lines = [line for line in lines if line["level"] == "ERROR"]
    assert [line["error"] for line in lines] == ["django.db.utils.IntegrityError"] * 2
    assert lines[0]["route"].endswith("/verdict/")
