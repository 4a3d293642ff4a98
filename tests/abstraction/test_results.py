from datetime import date

import pytest

from studies.models import Job
from studies.refusal import Refusal
from tests.cast import Trial, day

pytestmark = pytest.mark.django_db


def test_no_event_states_its_basis(trial):
    trial.roster("rejected", "unflagged", "silent")
    trial.notes(("rejected", 1, "hospice"), ("unflagged", 1, "well"))
    assert trial.result("silent") == ("incomplete", "not_opened")
    trial.open()
    trial.member("ann").read_all()
    assert trial.result("rejected") == ("no_event", "all_rejected")
    assert trial.result("unflagged") == ("no_event", "none_flagged")
    assert trial.result("silent") == ("no_event", "no_notes")


def test_the_window_includes_both_ends(trial):
    trial.start(*[(f"p{n}", n, "hospice yes") for n in (-1, 0, 30, 31)])
    trial.member("ann").read_all()
    rows = {r["patient_id"]: (r["days_to_event"], r["note_id"]) for r in trial.export("outcomes")}
    assert rows == {"p-1": ("", ""), "p0": ("0", "N2"), "p30": ("30", "N3"), "p31": ("", "")}


def test_the_end_of_follow_up_cuts_the_window_short(trial):
    header = ["patient_id", "index_date", "end_date"]
    trial.load("roster", [header, ["p", day(0), day(5)], ["q", day(0), ""]])
    trial.notes(("p", 5, "hospice"), ("p", 6, "hospice yes"), ("q", 6, "hospice yes"))
    trial.open()
    trial.member("ann").read_all()
    assert [(r["status"], r["follow_up_days"]) for r in trial.export("outcomes")] == [
        ("no_event", "5"),
        ("event", "30"),
    ]


def test_a_window_that_outlasts_the_notes_is_incomplete_unless_it_holds_an_event():
    trial = Trial(study={"data_through": None})
    trial.start(("p", 1, "hospice"), ("q", 29, "hospice yes")).member("ann").read_all()
    assert trial.result("p") == ("incomplete", "window_open")
    assert trial.row("p")["follow_up_days"] == "29"
    assert trial.result("q") == ("event", day(29))
    trial.notes(("q", 30, "well"))
    assert trial.result("p") == ("no_event", "all_rejected")


def test_with_no_roster_and_no_window_every_note_counts():
    trial = Trial(window_start=None, window_end=None)
    trial.notes(("p", -900, "hospice yes"), ("q", 1, "well"))
    trial.open()
    assert trial.member("ann").read_all()[0]["study_day"] is None
    assert [trial.result(p) for p in "pq"] == [("event", day(-900)), ("no_event", "none_flagged")]


def test_a_window_needs_index_dates(trial):
    trial.notes(("p", 1, "hospice"))
    with pytest.raises(Refusal, match="index date, which is missing for 1 patient"):
        trial.open()


def test_only_eligible_notes_count():
    trial = Trial(eligible={"Author Role": ["MD", "np"]})
    trial.roster("p", "q")
    header = ["patient_id", "note_date", "text", "author_role"]
    trial.load(
        "notes", [header, ["p", day(1), "hospice yes", "RN"], ["q", day(1), "hospice yes", " NP"]]
    )
    trial.open()
    trial.member("ann").read_all()
    assert [trial.result(p) for p in "pq"] == [("no_event", "no_notes"), ("event", day(1))]
    with pytest.raises(Refusal, match="'author_role', a column this file lacks"):
        trial.notes(("p", 2, "hospice yes"))


def test_a_misspelt_eligibility_column_is_refused(trial):
    trial.roster("p")
    trial.notes(("p", 1, "hospice"))
    trial.change(eligible={"autor": ["MD"]})
    with pytest.raises(Refusal, match="no such column"):
        trial.open()


def test_a_late_earlier_note_reopens_the_patient(trial):
    ann = trial.start(("p", 9, "hospice yes")).member("ann")
    ann.read_all()
    trial.notes(("p", 2, "hospice yes, earlier"), ("p", 12, "hospice later"))
    assert trial.result("p") == ("incomplete", "unread")
    assert len(ann.read_all()) == 1
    assert trial.result("p") == ("event", day(2))


def test_a_late_note_leaves_its_patient_incomplete_until_it_is_screened(trial, monkeypatch):
    trial.start(("p", 9, "hospice"), ("q", 9, "hospice")).member("ann").read_all()
    monkeypatch.setattr("chartsift.workflows.start_job", lambda **job: None)
    trial.notes(("p", 2, "well"))
    assert trial.result("p") == ("incomplete", "out_of_date")
    assert trial.result("q") == ("no_event", "all_rejected")
    trial.screen()
    assert trial.result("p") == ("no_event", "all_rejected")


def test_abstractors_wait_while_late_notes_are_on_their_way(trial):
    ann = trial.start(("p", 9, "hospice")).member("ann")
    ann.read_all()
    job = trial.start_load("notes", trial.note_rows(("p", 2, "hospice again")))
    assert job.state == Job.State.QUEUED
    assert ann.next()["state"] == "waiting"


def test_notes_that_came_before_their_patient_was_enrolled_are_used(trial):
    trial.roster("p")
    assert "not on the roster: 1" in trial.notes(("p", 1, "hospice"), ("q", 4, "hospice yes"))
    trial.open()
    assert len(trial.export("outcomes")) == 1
    trial.roster("q")
    trial.member("ann").read_all()
    assert trial.result("q") == ("event", day(4))


def test_a_first_roster_takes_others_out_of_an_open_review():
    trial = Trial(window_start=None, window_end=None, study={"data_through": date(2022, 1, 1)})
    trial.notes(("p", 1, "hospice p"), ("q", 1, "hospice q"))
    trial.open()
    trial.load("roster", [["patient_id"], ["p"]])
    assert [each["text"] for each in trial.member("ann").read_all()] == ["hospice p"]
    assert [row["status"] for row in trial.export("outcomes")] == ["no_event"]
