import pytest

from abstraction.models import TimeEntry
from analysis.checking import Checks
from studies.team import remove_member
from tests.cast import Trial, day

pytestmark = pytest.mark.django_db
PAGES = "/studies/trial/outcomes/goc/"


def team(notes, **choices):
    trial = Trial(**choices).start(*notes)
    return trial, trial.member("ann"), trial.member("bob")


def many(number):
    return [(f"p{n}", 1, f"hospice {'yes' if n % 2 else 'no'} {n}") for n in range(number)]


def test_a_tenth_is_read_twice_by_default_by_someone_who_cannot_tell():
    trial, ann, bob = team(many(200), double_review=None)
    firsts = {each["text"]: each for each in ann.read_all()}
    assert (len(firsts), ann.next()["state"]) == (200, "waiting")
    seconds = bob.read_all()
    assert 10 <= len(seconds) <= 30
    assert all(each | {"id": ""} == firsts[each["text"]] | {"id": ""} for each in seconds)
    assert (ann.next()["state"], Checks(trial.protocol).overall.pairs) == ("done", len(seconds))


@pytest.mark.parametrize(
    "choices", [{"double_review": None}, {"double_review": 1, "confirm_events": True}]
)
def test_a_lone_abstractor_finishes_the_study(choices):
    trial = Trial(**choices).start(*many(40))
    ann = trial.member("ann")
    assert (len(ann.read_all()), ann.next()["state"]) == (40, "done")


def test_second_reads_are_waived_when_the_colleague_leaves_or_a_coordinator_says_so():
    trial, ann, bob = team(many(4), double_review=1)
    ann.read_all()
    assert trial.result("p1") == ("incomplete", "second_read")
    remove_member(study=trial.study, user=bob.user, by=None)
    assert (ann.next()["state"], trial.result("p1")) == ("done", ("event", day(1)))
    trial.member("bob")
    trial.notes(("p0", 2, "hospice yes"))
    ann.read_all()
    trial.member("cara", "coordinator").browser.post(PAGES + "waive/")
    assert trial.result("p0") == ("event", day(2))


def test_an_overturned_yes_reopens_what_it_closed_and_teaches_a_newcomer():
    trial, ann, bob = team(
        [("p", 1, "hospice leaflet"), ("p", 5, "hospice yes")], confirm_events=True
    )
    assert len(ann.read_all(lambda text: "yes")) == 1
    disputed = bob.take()
    bob.answer(disputed, "no")
    bob.read_all(), ann.read_all()
    assert trial.result("p") == ("incomplete", "disputed")
    trial.resolve("no")
    assert trial.result("p") == ("event", day(5))
    assert Checks(trial.protocol).pairs == []  # confirmations are no random share
    bob.undo(disputed, expect=409)

    table, browser = trial.export("verdicts"), trial.member("new").browser
    token = browser.get(PAGES + "practice/").context["token"]
    for answer in ("yes", "no"):
        feedback = browser.post(PAGES + "practice/", {"passage": token, "answer": answer})
        assert "You said yes, and the study decided no. The reason: “Why”" in feedback.text
    assert "0 of 1" in browser.get(PAGES + "practice/").text
    assert "nothing to practise on" in ann.browser.get(PAGES + "practice/").text
    assert trial.export("verdicts") == table


def test_a_disagreement_is_decided_with_a_reason():
    trial, ann, bob = team(many(1), double_review=1)
    ann.read_all(), bob.read_all(lambda text: "yes")
    browser = trial.member("cara", "coordinator").browser
    address = f"{PAGES}unsure/{trial.export('verdicts')[-1]['verdict_id']}/"
    assert "Give a reason" in browser.post(address, {"answer": "yes"}).text
    for _ in range(2):
        browser.post(address, {"answer": "yes", "reason": "It is a talk"})
    assert [row["counts"] for row in trial.export("verdicts")] == ["0", "0", "1"]


def test_the_dashboard_points_out_drift_fast_verdicts_and_long_days():
    trial, ann, bob = team(many(60), double_review=1)
    ann.read_all()
    turn = bob.take()
    for n in range(60):
        is_right = n < 30 or n % 2
        verdict = "yes" if ("yes" in turn["text"]) == is_right else "no"
        turn = bob.answer(turn, verdict, seconds=0.3)["assignment"]
    today = trial.outcome.protocols.get().opened_at.date()
    TimeEntry.objects.create(outcome=trial.outcome, user=ann.user, day=today, seconds=4 * 3600)
    checks = Checks(trial.protocol)
    assert (checks.overall.raw.value, [each.raw.value for each in checks.over_time]) == (
        0.75,
        [1, 0.75, 0.5],
    )
    assert [each.name for each in checks.by_pair] == ["ann and bob"]
    browser = trial.member("cara", "coordinator").browser
    for page in ("dashboard/", "agreement/"):
        text = browser.get(PAGES + page).text
        for words in ("agreed on 50% of the latest 30", "bob gave 60 of 60", "ann read for over 3"):
            assert words in text


def test_two_unconfirmed_yeses_do_not_confirm_each_other():
    trial, ann, bob = team([("p", 1, "hospice a"), ("p", 1, "hospice b")], confirm_events=True)
    for person, held in [(ann, ann.take()), (bob, bob.take())]:
        person.answer(held, "yes")
    assert trial.result("p") == ("incomplete", "second_read")


def test_a_passage_of_the_random_share_is_read_twice_even_once_it_is_closed():
    trial, ann, bob = team(
        [("p", 1, "hospice"), ("p", 2, "hospice yes")], stop="any", double_review=1
    )
    assert len(ann.read_all()) == len(bob.read_all()) == len(Checks(trial.protocol).pairs) == 2


def test_a_new_required_field_does_not_let_an_overruled_no_stand():
    trial, ann, bob = team([("p", 1, "hospice")], confirm_events=True)
    ann.read_all(lambda text: "yes"), bob.read_all()
    trial.resolve("yes")
    trial.change(fields=["Minutes: number"])
    trial.open()
    assert trial.result("p") == ("incomplete", "unread")
    for person in (ann, bob):
        person.answer(person.take(), "yes", fields={"minutes": 5})
    assert trial.result("p") == ("event", day(1))
