"""Running out of space. For real processes, on SQLite, a limit on file size stands in for that."""

import errno
import gc
import resource
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from unittest.mock import Mock

import pytest
import requests
from django.core.files.base import ContentFile

from analysis.exports import formats
from analysis.exports.columns import Column, Sheet
from chartsift.home import SCRATCH, UPLOADS
from chartsift.workflows import HANDLERS
from studies.disk import FULL, is_full
from studies.importing.uploads import keep_upload, start_import, upload_folder
from tests.cast import as_csv, day
from tests.installation import HEADER, OUTCOME, download, ended, eventually, upload

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it needs Linux's prlimit")

# Text that does not compress, so that no format fits in a small file.
NOTES = [HEADER, *(["p", day(1 + n // 100), f"Hospice {token_hex(100)}"] for n in range(3000))]


@pytest.fixture
def installation(installation):
    installation.env["PYTHONDONTWRITEBYTECODE"] = "1"  # Python would keep the part that fitted
    installation.set_up(["p"])
    return installation


def leave(space, process=0):
    resource.prlimit(process, resource.RLIMIT_FSIZE, (space, resource.RLIM_INFINITY))


@contextmanager
def only(space, process):
    leave(space, process)
    yield
    leave(resource.RLIM_INFINITY, process)


def temporary_files(installation):
    home = installation.folder / "home"
    return [*(home / UPLOADS).iterdir(), *(home / SCRATCH).iterdir()]


def test_commands_say_so_leave_nothing_half_done_and_succeed_once_there_is_space(installation):
    def cramped(space):
        return {"ok": False, "preexec_fn": lambda: leave(space)}

    def count(rows):
        return installation.sql(f"SELECT count(*) FROM {rows}")[0][0]

    assert installation.run("screen", "trial", **cramped(1)) == f"Error: {FULL}\n"

    assert FULL in installation.load("notes", NOTES, **cramped(700_000)).splitlines()[-1]
    assert 0 < count("studies_note") < 3000
    assert installation.export("notes") == []
    installation.load("notes", NOTES)

    assert FULL in installation.run("screen", "trial", **cramped(300_000)).splitlines()[-1]
    assert 0 < count("screening_notescores") < 3000
    assert "Screen the notes" in installation.run("open", "trial", ok=False)
    assert "3,000 notes scored, 3,000 of them flagged" in installation.run("screen", "trial")

    folder = installation.folder / "written"
    folder.mkdir()
    for words, name in (
        (["export", "trial", "notes", "--out"], "notes.xlsx"),
        (["backup"], "chartsift.backup"),
    ):
        (earlier := folder / name).write_text("earlier")
        assert installation.run(*words, earlier, **cramped(200_000)) == f"Error: {FULL}\n"
        assert [each.read_text() for each in folder.iterdir()] == ["earlier"]
        earlier.unlink()
    assert temporary_files(installation) == []
    assert "Wrote" in installation.run("backup", "chartsift.backup")
    assert [row["text"] for row in installation.export("notes")] == [n[2] for n in NOTES[1:]]


def test_the_server_says_so_leaves_nothing_half_done_and_goes_on_once_there_is_space(installation):
    call, address = installation.member("ann", "admin"), installation.serve()
    server, notes = installation.running[-1].pid, NOTES[:1001]

    def refused(reply):
        return (reply.status_code, reply.json()) == (507, {"detail": FULL})

    with only(100_000, server):
        assert refused(upload(call, "notes", notes))
    # The server itself keeps a large body on disk, which may fill at its start or further on.
    for space in (100_000, 2_000_000):
        with only(space, server):
            assert refused(upload(call, "notes", NOTES * 20))
    assert temporary_files(installation) == []
    assert ended(call, upload(call, "notes", notes))["state"] == "done"
    for step in ("screen/", "open/"):
        assert ended(call, call(OUTCOME + step))["state"] == "done"

    # The database's log is longer than this by now, so start it afresh.
    eventually(lambda: installation.sql("PRAGMA wal_checkpoint(TRUNCATE)") == [(0, 0, 0)])
    with only(150_000, server):
        assert refused(call("studies/trial/exports/notes.csv", "get"))
    assert len(download(call, "notes")) == 1000

    verdict = f"assignments/{call(OUTCOME + 'next/').json()['assignment']['id']}/verdict/"
    with requests.Session() as browser:
        browser.get(f"{address}/sign-in/", timeout=60)
        form = {
            "csrfmiddlewaretoken": browser.cookies.values()[0],
            "username": "ann",
            "password": "x",
        }
        with only(1, server):
            assert refused(call(verdict, json={"verdict": "yes"}))
            page = browser.post(f"{address}/sign-in/", form, timeout=60)
            large = browser.post(
                f"{address}/sign-in/", form, files={"files": as_csv(NOTES)}, timeout=60
            )
    for each in (page, large):
        assert each.status_code == 507 and FULL in each.text and "<html" in each.text
    assert download(call, "outcomes")[0]["status"] == "incomplete"
    for _ in range(2):
        assert call(verdict, json={"verdict": "yes"}).json()["stored"]
    installation.kill()
    assert len(installation.export("verdicts")) == 1
    assert installation.export("outcomes")[0]["event_date"] == day(1)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("extension", formats.FORMATS)
def test_each_format_passes_on_a_full_disk_and_prints_no_traceback(extension):
    sheet = Sheet([Column("text", "text", "Words")], [note[2:] for note in NOTES])
    with pytest.raises(Exception) as raised, Path("/dev/full").open("wb") as out:
        formats.write(sheet, extension, out)
    assert is_full(raised.value)
    del raised
    gc.collect()


def test_an_upload_is_kept_for_an_import_that_a_full_disk_interrupts(trial, monkeypatch):
    file = ContentFile(as_csv(NOTES[:3]).encode(), "notes.csv")
    path = upload_folder(trial.study, keep_upload(trial.study, [file]))
    job = start_import(study=trial.study, content="notes", path=path, by=None)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        full = Mock(side_effect=OSError(errno.ENOSPC, ""))
        patch.setattr("chartsift.workflows.import_notes", full)
        list(HANDLERS[job.kind](job))
    assert "2 new notes" in trial.finish(job)
    assert not path.exists()
