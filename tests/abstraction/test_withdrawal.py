import pytest

from abstraction.withdrawal import start_withdrawal
from studies.models import NoteText
from studies.refusal import Refusal
from tests.cast import Trial, day

pytestmark = pytest.mark.django_db


def withdraw(trial, back=1):
    return trial.finish(
        start_withdrawal(source=trial.study.imports.order_by("-id")[back - 1], by=None)
    )


def test_withdrawn_notes_leave_the_table_as_it_was_even_if_one_is_on_a_screen(trial):
    ann = trial.start(("p", 9, "hospice yes")).member("ann")
    ann.read_all()
    before = trial.export("outcomes")
    trial.notes(("p", 2, "hospice, wrong file"), ("stranger", 2, "hospice"))
    held = ann.take()
    withdraw(trial)
    assert trial.export("outcomes") == before
    assert (NoteText.objects.count(), trial.study.patients.filter(enrolled=True).count()) == (1, 1)
    ann.answer(held, "yes", expect=404)
    assert ann.next()["state"] == "done"


def test_a_reviewed_import_stays(trial):
    trial.start(("p", 9, "hospice")).member("ann").read_all()
    for back in (1, 2):
        with pytest.raises(Refusal, match="already reviewed"):
            withdraw(trial, back)


def test_a_verdict_that_comes_after_the_request_still_stops_it(trial):
    ann = trial.start(("p", 9, "hospice")).member("ann")
    job = start_withdrawal(source=trial.study.imports.latest("id"), by=None)
    ann.read_all()
    with pytest.raises(Refusal, match="already reviewed"):
        trial.finish(job)


def test_notes_that_a_later_file_repeated_are_not_taken_from_under_it(trial):
    rows = trial.note_rows(("p", 1, "a"), ("p", 2, "b"))
    trial.load("notes", rows[:2])
    trial.load("notes", rows)
    with pytest.raises(Refusal, match="builds on it"):
        withdraw(trial, 2)
    withdraw(trial)
    withdraw(trial)
    assert trial.export("outcomes") == []


def test_withdrawing_the_text_of_an_unreadable_note_makes_it_unreadable_again(trial):
    header = ["patient_id", "note_id", "note_date", "text", "unreadable"]
    trial.start(("p", 1, "hospice")).member("ann").read_all()
    trial.load("notes", [header, ["p", "X", day(1), "", "a scan"]])
    trial.load("notes", [header, ["p", "X", day(1), "well", ""]])
    assert trial.result("p") == ("no_event", "all_rejected")
    withdraw(trial)
    assert trial.result("p") == ("incomplete", "unreadable")


def test_a_withdrawn_roster_puts_back_what_it_changed(trial):
    trial.start(("p", 1, "hospice"))
    before = trial.export("outcomes", unblinded=True)
    trial.load(
        "roster",
        [
            ["patient_id", "index_date", "arm", "site"],
            ["p", day(5), "X", "N"],
            ["q", day(0), "X", "N"],
        ],
    )
    withdraw(trial)
    assert trial.export("outcomes", unblinded=True) == before
    assert trial.study.arms == ["ARM_A"]


def test_with_its_only_roster_withdrawn_a_study_takes_its_patients_from_the_notes():
    trial = Trial(window_start=None, window_end=None)
    trial.notes(("p", 1, "hospice"))
    trial.roster("wrong")
    withdraw(trial)
    assert [row["patient_id"] for row in trial.export("outcomes")] == ["p"]


def test_withdrawn_scores_give_way_to_what_was_there_before(trial):
    trial.roster("p")
    trial.notes(("p", 1, "hospice"))
    for score in (0.9, 0.1):
        trial.load("scores", [["note_id", "start", "end", "score"], ["N1", 0, 7, score]])
    withdraw(trial)
    assert [row["score"] for row in trial.export("scores")] == ["0.9"]
    trial.open()
    withdraw(trial)
    assert (trial.result("p"), trial.outcome.scorer) == (("incomplete", "unscreened"), "rules")


def test_withdrawing_old_scores_leaves_a_trained_scorer_in_use(trial):
    trial.roster("p")
    trial.notes(("p", 1, "hospice"))
    note = trial.study.notes.get().external_id
    trial.load("scores", [["note_id", "start", "end", "score"], [note, 0, 3, 0.5]])
    trial.study.outcomes.update(scorer="linear")
    trial.finish(start_withdrawal(source=trial.study.imports.get(kind="scores"), by=None))
    assert trial.outcome.scorer == "linear"
