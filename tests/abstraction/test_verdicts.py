import pytest

from abstraction.models import Verdict
from studies.models import AuditEntry
from tests.cast import Trial, day

pytestmark = pytest.mark.django_db


def test_a_yes_closes_passages_of_the_same_day_or_later(trial):
    trial.start(*[("p", n, f"hospice yes {k}") for k, n in enumerate([3, 3, 9])])
    assert len(trial.member("ann").read_all()) == 1
    assert trial.result("p") == ("event", day(3))


def test_a_later_confirmation_leaves_earlier_passages_open(trial):
    trial.start(("p", 1, "hospice early"), ("p", 3, "hospice late"))
    ann, bob = trial.member("ann"), trial.member("bob")
    early, late = ann.take(), bob.take()
    assert bob.answer(late, "yes")["state"] == "waiting"
    assert trial.result("p") == ("incomplete", "unread")
    assert ann.answer(early, "yes")["state"] == "done"
    assert trial.result("p") == ("event", day(1))


def test_any_closes_the_patient_and_gives_no_date():
    trial = Trial(stop="any").start(("p", 1, "hospice yes"), ("p", 3, "hospice yes too"))
    assert len(trial.member("ann").read_all()) == 1
    row = trial.row("p")
    assert (row["status"], row["event_date"], row["days_to_event"]) == ("event", "", "")
    assert [event["event_date"] for event in trial.export("events")] == [""]


def test_all_reads_everything_and_lists_each_event():
    notes = ("p", 1, "hospice yes"), ("p", 2, "hospice"), ("p", 3, "hospice yes again")
    trial = Trial(stop="all").start(*notes)
    assert len(trial.member("ann").read_all()) == 3
    assert trial.result("p") == ("event", day(1))
    assert [event["event_date"] for event in trial.export("events")] == [day(1), day(3)]


def test_whoever_finds_the_last_passage_taken_is_told_to_wait(trial):
    trial.start(("p", 1, "hospice"))
    ann = trial.member("ann")
    first = ann.next()
    assert trial.member("bob").next() == {"state": "waiting", "assignment": None}
    assert ann.next() == first


def test_a_patient_being_read_is_served_to_others_last(trial):
    trial.start(*[("p", n, f"hospice p{n}") for n in range(20)], ("q", 1, "hospice q"))
    ann, bob = trial.member("ann"), trial.member("bob")
    assert ann.take()["patient"] != bob.take()["patient"]


def test_an_abandoned_passage_moves_on_and_the_late_answer_overwrites_nothing(trial, wait):
    trial.start(("p", 1, "hospice"))
    ann, bob = trial.member("ann"), trial.member("bob")
    abandoned = ann.take()
    wait(minutes=14)
    assert bob.next()["state"] == "waiting"
    wait(minutes=2)
    taken = bob.take()
    assert ann.answer(abandoned, "yes") == {"state": "waiting", "assignment": None, "stored": False}
    bob.answer(taken, "no")
    assert not ann.answer(abandoned, "yes")["stored"]
    assert trial.result("p") == ("no_event", "all_rejected")


def test_an_answer_after_a_long_outage_counts_if_nobody_took_the_passage(trial, wait):
    trial.start(("p", 1, "hospice"))
    ann = trial.member("ann")
    assignment = ann.take()
    wait(hours=5)
    assert ann.answer(assignment, "yes")["stored"]
    assert trial.result("p") == ("event", day(1))


def test_a_repeated_request_stores_one_verdict_and_gets_the_same_reply(trial):
    trial.start(("p", 1, "hospice"), ("q", 1, "hospice"))
    ann = trial.member("ann")
    assignment = ann.take()
    assert ann.answer(assignment, "yes") == ann.answer(assignment, "yes")
    assert not ann.answer(assignment, "no")["stored"]
    assert [row["verdict"] for row in trial.export("verdicts")] == ["yes"]


def test_an_undo_stands_against_a_delayed_repeat_of_the_yes(trial):
    trial.start(("p", 1, "hospice"), ("p", 2, "hospice again"))
    ann = trial.member("ann")
    first = ann.take()
    ann.answer(first, "yes")
    second = ann.undo(first)["assignment"]
    assert ann.answer(first, "yes")["assignment"] == second
    assert trial.result("p") == ("incomplete", "unread")
    assert ann.answer(second, "no")["assignment"]["text"] == "hospice again"
    rows = trial.export("verdicts")
    assert [(r["kind"], r["counts"]) for r in rows] == [("read", "0"), ("undo", "0"), ("read", "1")]
    assert [row["replaces"] for row in rows] == ["", rows[0]["verdict_id"], rows[1]["verdict_id"]]


def test_unsure_waits_for_the_coordinator_and_returns_to_no_queue(trial):
    trial.start(("p", 1, "hospice"))
    ann = trial.member("ann")
    assignment = ann.take()
    ann.answer(assignment, "unsure")
    assert trial.member("bob").next()["state"] == "done"
    assert trial.result("p") == ("incomplete", "unsure")
    trial.resolve("yes")
    assert trial.result("p") == ("event", day(1))
    assert "no longer" in ann.undo(assignment, expect=409)["detail"]


def test_the_second_of_two_coordinators_overwrites_nothing(trial):
    trial.start(("p", 1, "hospice"))
    trial.member("ann").read_all(lambda text: "unsure")
    url = f"/studies/trial/outcomes/goc/unsure/{Verdict.objects.get().pk}/"
    trial.member("cy", "coordinator").browser.post(url, {"answer": "no"})
    page = trial.member("di", "coordinator").browser.post(url, {"answer": "yes"}, follow=True)
    assert "Nothing was saved" in page.text
    assert trial.result("p") == ("no_event", "all_rejected")


def test_nobody_answers_or_undoes_a_colleagues_assignment(trial):
    trial.start(("p", 1, "hospice"))
    assignment, bob = trial.member("ann").take(), trial.member("bob")
    bob.answer(assignment, "yes", expect=404)
    bob.undo(assignment, expect=404)
    assert "text" not in bob.note(assignment)


@pytest.mark.parametrize(
    "body", [{"verdict": "maybe"}, {"verdict": None}, {"verdict": "no", "comment": "x" * 2001}]
)
def test_a_malformed_verdict_is_refused(trial, body):
    trial.start(("p", 1, "hospice"))
    ann = trial.member("ann")
    ann.answer(ann.take(), expect=400, **body)
    assert not Verdict.objects.exists()


def test_verdicts_and_audit_rows_cannot_be_changed_or_deleted(trial):
    trial.start(("p", 1, "hospice")).member("ann").read_all()
    for rows in (Verdict.objects.all(), AuditEntry.objects.all()):
        for change in (rows.delete, rows[0].delete, rows[0].save, rows.update):
            with pytest.raises(TypeError, match="never changed"):
                change()


def test_a_verdict_takes_the_same_few_queries_in_any_study(trial, django_assert_max_num_queries):
    trial.start(*[(f"p{n % 7}", n % 30, f"hospice {n}") for n in range(60)])
    ann = trial.member("ann")
    assignment = ann.take()
    with django_assert_max_num_queries(20):
        ann.answer(assignment, "no")
