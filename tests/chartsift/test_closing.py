import sqlite3
from contextlib import closing
from unittest.mock import patch
from uuid import UUID

import pytest
from django.conf import settings
from django.db import connection
from django.db.models import F
from django.test import Client

from abstraction.models import Assignment
from abstraction.verdicts import record_verdict, undo_verdict
from abstraction.withdrawal import start_withdrawal
from analysis.locking import fingerprint, lock_study, unlock_study
from analysis.phenotypes.cohorts import start_phenotyping
from analysis.report import write_report
from chartsift.erasing import start_erasing
from chartsift.freed_space import clear_freed_space
from chartsift.home import SCRATCH
from studies import audit
from studies.editing import save_study
from studies.jobs import cancel_job
from studies.links import password_link
from studies.models import Note, Patient, PatientVerdict, User
from studies.query_plans import after_writing
from studies.refusal import Refusal
from studies.unblinding import unblind
from tests.cast import Trial, day
from tests.installation import STUDY


def test_a_locked_study_cannot_change_and_its_exports_carry_the_fingerprint(trial):
    ann = trial.start(("p", 1, "hospice yes"), ("q", 1, "hospice")).member("ann")
    held = ann.take()
    lock_study(study=trial.study, by=None)
    ann.answer(held, "yes", expect=403)
    for change in (
        lambda: trial.notes(("p", 2, "late")),
        lambda: trial.change(threshold=0.1),
        lambda: trial.draw("validation", 1),
        lambda: save_study(study=trial.study, by=None),
        lambda: unlock_study(study=trial.study, reason=" ", by=None),
    ):
        with pytest.raises(Refusal, match=r"is locked|Give a reason"):
            change()
    first = trial.study.locked_as
    assert {row["fingerprint"] for row in trial.export("outcomes", deidentified=True)} == {first}
    assert first in write_report(outcome=trial.outcome, by=None)

    unlock_study(study=trial.study, reason="A late chart", by=None)
    assert "A late chart" in str(trial.export("audit"))
    ann.read_all()
    lock_study(study=trial.study, by=None)
    assert trial.study.locked_as not in (first, "")
    trial.study.patients.update(enrolled=False)
    with pytest.raises(Refusal, match="differ from those that were locked"):
        trial.export("outcomes")


def test_what_was_let_in_just_before_the_lock_is_refused_and_counts_after_unlocking(trial):
    ann = trial.start(*[(p, 1, "hospice") for p in "pqr"]).member("ann")
    first = ann.take()
    held = ann.answer(ann.answer(first, "no")["assignment"], "unsure")["assignment"]
    stale, protocol = Assignment.objects.in_bulk(), trial.protocol
    lock_study(study=trial.study, by=None)
    for act in (
        lambda: record_verdict(assignment=stale[UUID(held["id"])], protocol=protocol, answer="yes"),
        lambda: undo_verdict(assignment=stale[UUID(first["id"])], protocol=protocol),
        lambda: trial.resolve("yes"),
    ):
        with pytest.raises(Refusal, match="is locked"):
            act()
    unlock_study(study=trial.study, reason="More to read", by=None)
    assert ann.answer(held, "yes")["stored"]


def test_the_fingerprint_of_the_same_results_is_the_same_in_every_release(trial):
    trial.start(("p", 1, "hospice yes"), ("q", 1, "knee")).member("ann").read_all()
    trial.study.patients.update(code=F("external_id"))
    trial.find_a_cohort()
    assert fingerprint(trial.study) == "b0e3384f969987ab779e22f1"


@pytest.mark.django_db(transaction=True)
def test_an_erased_patient_stays_out_and_changes_no_other_row():
    trial = Trial(study={"data_through": None})
    trial.start(("gone", 1, "hospice"), ("gone", 40, "the latest note"), ("kept", 2, "knee"))
    ann, before = trial.member("ann"), trial.row("kept")
    held = ann.take()
    job = start_erasing(study=trial.study, patient_id="gone", by=None)
    with pytest.raises(Refusal, match="cannot be stopped"):
        cancel_job(job=job, by=None)
    trial.finish(job)
    assert not ann.answer(held, "yes", comment="It quotes the note")["stored"]
    trial.notes(("kept", 3, "hip"))
    assert (before["status"], trial.export("outcomes")) == ("no_event", [before])
    roster = trial.study.imports.get(kind="roster")
    trial.finish(start_withdrawal(source=roster, by=None))
    trial.load("features", [["patient_id", "visits"], ["kept", 2]])
    assert [row["patient_id"] for row in trial.export("outcomes")] == ["kept"]


@pytest.mark.django_db(transaction=True)
def test_a_cohort_that_was_found_before_an_erasure_is_not_exported():
    trial = Trial().start(("case", 1, "hospice yes"), ("control", 1, "knee"))
    trial.member("ann")
    trial.find_a_cohort()
    assert len(trial.export("matches")) == 2
    trial.finish(start_erasing(study=trial.study, patient_id="control", by=None))
    with pytest.raises(Refusal, match="Find the cases again"):
        trial.export("matches")


def test_an_erasure_waits_for_a_reader_of_the_old_data_and_holds_nobody_up(installation):
    installation.run("study", "apply", installation.write("study.toml", STUDY))
    notes = [["GONE-1", day(1), "Hi."], *(["p", day(n), "Well. " * 10**5] for n in range(6))]
    installation.load("notes", [["patient_id", "note_date", "text"], *notes])
    path = installation.folder / "home/chartsift.sqlite3"
    untouched = (path.parent / SCRATCH).stat().st_mtime_ns
    with closing(sqlite3.connect(path, isolation_level=None)) as backup:
        backup.execute("BEGIN").execute("SELECT * FROM studies_patient")
        erasing = installation.start("erase", "trial", "--patient", "GONE-1", "--yes")
        installation.printed("(Waiting) for an export")
        assert (path.parent / SCRATCH).stat().st_mtime_ns > untouched  # by SQLite's working copy
        installation.run("user", "add", "ann", "--study", "trial", "--role", "admin")
    assert erasing.wait(60) == 0
    assert not any(b"GONE" in each.read_bytes() for each in path.parent.glob("*.sqlite3*"))


def everything_stored():
    if connection.vendor == "sqlite":
        inputs = set(settings.SCRATCH.glob("tmp*/*.csv"))  # the test's own files
        files = set(settings.HOME.rglob("*")) - inputs
        return {str(each): each.read_bytes() for each in files if each.is_file()}
    with connection.cursor() as cursor:
        rows = []
        for table in [*connection.introspection.table_names(), "pg_stats"]:
            cursor.execute(f'SELECT t::text FROM "{table}" t')
            rows += cursor.fetchall()
    return {"tables": str(rows).encode()}


def holding(marker):
    found = {name: (each, each.find(marker)) for name, each in everything_stored().items()}
    return [(name, each[at - 60 : at + 60]) for name, (each, at) in found.items() if at >= 0]


@pytest.mark.django_db(transaction=True)
def test_what_is_erased_is_in_no_table_and_no_file():
    trial = Trial(fields=["Words: text"])
    roster = [["GONE-1", day(0), "GONE-site"], ["KEPT-1", day(0), "KEPT-site"]]
    for _ in range(2):
        trial.load("roster", [["patient_id", "index_date", "site"], *roster])
        roster[0][2] += "2"
    notes = [[p, f"{p}-note", day(1), f"{p}-type", f"hospice {p}-text " * 40] for p, *_ in roster]
    trial.load("notes", [["patient_id", "note_id", "note_date", "note_type", "text"], *notes])
    trial.load(
        "codes",
        [["patient_id", "code_date", "system", "code"], ["GONE-1", day(1), "x", "GONE-code"]],
        name="GONE-1_codes.csv",
    )
    trial.open()
    ann = trial.member("ann")
    while held := ann.take():
        ann.answer(held, "yes", comment=held["note_type"], fields={"words": held["text"][:40]})
    after_writing(10**6, Patient, Note)
    assert holding(b"GONE")
    trial.finish(start_erasing(study=trial.study, patient_id="GONE-1", by=None))
    assert not holding(b"GONE")
    assert [(r["patient_id"], r["status"]) for r in trial.export("outcomes")] == [
        ("KEPT-1", "event")
    ]
    assert len(trial.export("verdicts")) == 2
    assert len(ann.api.get(ann.base + "recent/").json()) == 1

    more = ([f"KEPT-{n}", day(0), f"KEPT-ward{n % 2}"] for n in range(40))
    trial.load("roster", [["patient_id", "index_date", "ward"], *more])
    trial.draw("validation", 4, stratified_by=["ward"])
    trial.finish(start_erasing(study=trial.study, patient_id=None, by=None))
    assert not holding(b"KEPT")
    assert {"patient.erased", "study.erased"} <= {row["action"] for row in trial.export("audit")}


def test_each_view_of_patient_text_is_logged_and_can_be_found(trial):
    ann = trial.start(("p", 1, "hospice")).member("ann")
    ann.note(held := ann.take())
    ann.answer(held, "unsure")
    ann.api.get(ann.base + "recent/")
    trial.draw("validation", 1)
    ann.browser.get("/studies/trial/outcomes/goc/charts/", follow=True)
    browser = trial.member("ada", "admin").browser
    browser.get("/studies/trial/outcomes/goc/unsure/")
    found = browser.get("/studies/trial/log/?action=viewed").context["entries"]
    assert [(each.user.username, each.details["where"]) for each in reversed(found)] == [
        *(("ann", where) for where in ("review", "note", "history", "chart")),
        ("ada", "adjudication"),
    ]
    assert {tuple(each.details["notes"]) for each in found} == {(trial.study.notes.get().pk,)}


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        ("UPDATE studies_auditentry SET action = 'x' WHERE id = 1", "Entry 1 was altered"),
        ("DELETE FROM studies_auditentry WHERE id = 1", "Entry 1 was removed"),
        (
            "DELETE FROM studies_auditentry WHERE id = 1; "
            "DELETE FROM studies_seal WHERE position = 1",
            "some were removed",
        ),
        (
            "DELETE FROM studies_auditentry WHERE id = 2; "
            "DELETE FROM studies_seal WHERE position = 2",
            "The last 1",
        ),
    ],
)
def test_an_altered_or_removed_entry_is_detected(installation, statements, message):
    installation.run("study", "apply", installation.write("study.toml", STUDY))
    sqlite3.connect(installation.folder / "home/chartsift.sqlite3").executescript(statements)
    assert message in installation.run("verify", ok=False)
    installation.run("lock", "trial")
    database = sqlite3.connect(installation.folder / "home/chartsift.sqlite3")
    database.executescript("UPDATE studies_auditentry SET action = 'x' WHERE id = 3")
    faults = installation.run("verify", ok=False).splitlines()[1:]
    assert faults and ("Entry 3" in faults[-1] or "entry 3" in faults[-1])
    assert database.execute("SELECT 1 FROM studies_seal WHERE entry_id = 3").fetchone()


def test_the_log_holds_acts_on_the_installation_and_none_on_strangers(trial):
    ann, stranger = trial.member("ann").user, Trial("other").member("stranger").user
    links = [password_link(study=None, user=user, by=None) for user in (ann, ann, stranger)]
    audit.log(None, "backup.made", by=None)
    audit.log(None, "signed_in", by=User.objects.create_superuser("root"))
    audit.log(None, "sign_in.failed", by=None)
    log = str(trial.export("audit"))
    assert "(not signed in)" in log
    assert (log.count("password_link.made"), "stranger" in log) == (2, False)
    assert "backup.made" in log and "root" in log
    assert [Client().get(link).status_code for link in links] == [200, 302, 302]  # 302 lets in


@pytest.mark.django_db(transaction=True)
def test_an_erasure_that_failed_is_finished_whatever_is_imported_meanwhile():
    trial = Trial().start(("GONE-1", 1, "hospice yes GONE"), ("kept", 1, "knee"))
    trial.member("ann").read_all()
    with patch("chartsift.erasing._erase", side_effect=ValueError), pytest.raises(Refusal):
        trial.finish(start_erasing(study=trial.study, patient_id="GONE-1", by=None))
    trial.roster("GONE-1", "kept", trial.study.patients.get(erased=True).external_id)
    trial.finish(start_erasing(study=trial.study, patient_id="GONE-1", by=None))
    assert [row["patient_id"] for row in trial.export("outcomes")] == ["kept"]
    assert not holding(b"GONE")


@pytest.mark.django_db(transaction=True)
def test_a_patient_with_a_category_and_no_notes_blocks_no_import_once_gone():
    trial = Trial()
    trial.roster("kept", "erased")
    trial.roster("withdrawn")
    about = {"outcome": trial.outcome, "user": trial.member("ann").user, "category": "none"}
    for patient in trial.study.patients.all():
        PatientVerdict.objects.create(patient=patient, **about)
    trial.finish(start_withdrawal(source=trial.study.imports.latest("id"), by=None))
    trial.finish(start_erasing(study=trial.study, patient_id="erased", by=None))
    trial.load("notes", trial.note_rows(("kept", 1, "hip")), dry_run=True)
    assert "1 new note" in trial.notes(("kept", 1, "knee"))


def test_a_reason_leaves_no_patient_id_in_the_log(trial):
    trial.roster("mrn-0042", "7", "12345")
    lock_study(study=trial.study, by=None)
    unlock_study(study=trial.study, reason="MRN-0042 withdrew on day 7", by=None)
    unblind(study=trial.study, what="result", reason="Harm to no.12345 (form 123456)", by=None)
    log = str(trial.export("audit"))
    assert "[id] withdrew on day 7" in log and "Harm to no.[id] (form 123456)" in log


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("method", ["tree", "lasso"])
def test_an_erased_patients_roster_value_is_in_no_cohort(method):
    settings = {"mentions": {"said": "yes"}, "columns": ["town"], "exact": ["town"], "controls": 1}
    trial = Trial(phenotype=settings)
    rows = [[f"p{n}", day(0), "here" if n > 1 else "GONEVILLE", n % 2] for n in range(40)]
    trial.load("roster", [["patient_id", "index_date", "town"], *(row[:3] for row in rows)])
    trial.notes(*((row[0], 1, "yes" if row[3] else "knee") for row in rows))
    trial.load("labels", [["patient_id", "label"], *(row[::3] for row in rows)])
    for step in (method, "match"):
        trial.finish(start_phenotyping(outcome=trial.outcome, method=step, by=None))
    assert "GONEVILLE" in write_report(outcome=trial.outcome, by=None)
    for patient in ("p0", "p1"):
        trial.finish(start_erasing(study=trial.study, patient_id=patient, by=None))
    assert not holding(b"GONEVILLE")
    page = trial.member("ada", "admin").browser.get("/studies/trial/outcomes/goc/cohort/")
    assert "have changed" in page.text


@pytest.mark.postgres
@pytest.mark.django_db(transaction=True)
def test_postgresql_is_not_rewritten_while_anyone_reads_the_old_rows_or_the_table(monkeypatch):
    monkeypatch.setattr("chartsift.freed_space.time.sleep", lambda _: None)
    with closing(connection.copy()) as backup, backup.cursor() as cursor:
        cursor.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        clearing = clear_freed_space([Note])
        assert "Waiting" in next(clearing)[0]
        cursor.execute("ROLLBACK")
        cursor.execute("BEGIN; SELECT 1 FROM studies_note")
        assert "Waiting" in next(clearing)[0]
        cursor.execute("ROLLBACK")
        assert list(clearing) == []
