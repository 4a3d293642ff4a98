import sqlite3

import pytest
from django.conf import settings
from django.db import connection

from analysis.locking import lock_study, unlock_study
from analysis.report import write_report
from chartsift.erasing import start_erasing
from studies.editing import save_study
from studies.refusal import Refusal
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


def everything_stored():
    if connection.vendor == "sqlite":
        inputs = set(settings.SCRATCH.glob("tmp*/file.csv"))  # the test's own files
        files = set(settings.HOME.rglob("*")) - inputs
        return {str(each): each.read_bytes() for each in files if each.is_file()}
    with connection.cursor() as cursor:
        rows = []
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT t::text FROM "{table}" t')
            rows += cursor.fetchall()
    return {"tables": str(rows).encode()}


def holding(marker):
    found = {name: (each, each.find(marker)) for name, each in everything_stored().items()}
    return [(name, each[at - 60 : at + 60]) for name, (each, at) in found.items() if at >= 0]


@pytest.mark.django_db(transaction=True)
def test_what_is_erased_is_in_no_table_and_no_file():
    trial = Trial(fields=["Words: text"])
    roster = [["GONE-1", day(0), "GONE-site"], ["KEPT-1", day(0), "x"]]
    for _ in range(2):
        trial.load("roster", [["patient_id", "index_date", "site"], *roster])
        roster[0][2] += "2"
    notes = [[p, f"{p}-note", day(1), f"{p}-type", f"hospice {p}-text " * 40] for p, *_ in roster]
    trial.load("notes", [["patient_id", "note_id", "note_date", "note_type", "text"], *notes])
    trial.load(
        "codes",
        [["patient_id", "code_date", "system", "code"], ["GONE-1", day(1), "x", "GONE-code"]],
    )
    trial.open()
    ann = trial.member("ann")
    while held := ann.take():
        ann.answer(held, "yes", comment=held["note_type"], fields={"words": held["text"][:40]})
    assert holding(b"GONE")
    trial.finish(start_erasing(study=trial.study, patient_id="GONE-1", by=None))
    assert not holding(b"GONE")
    assert [(r["patient_id"], r["status"]) for r in trial.export("outcomes")] == [
        ("KEPT-1", "event")
    ]
    assert len(trial.export("verdicts")) == 2
    assert len(ann.api.get(ann.base + "recent/").json()) == 1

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
