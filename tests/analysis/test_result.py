import base64
import json
import re
from xml.etree import ElementTree

import pytest

from analysis.report import write_report
from analysis.result import Result
from studies.refusal import Refusal
from tests.analysis.synthetic import import_truth, synthetic_trial
from tests.cast import Trial, day, from_csv

pytestmark = pytest.mark.django_db
RESULT = "/studies/trial/outcomes/goc/result/"


def report_of(trial):
    return " ".join(write_report(outcome=trial.outcome, by=None).split())


@pytest.fixture
def reviewed(db):
    trial = synthetic_trial(160, threshold=0.75)
    import_truth(trial, trial.draw("validation", 60))
    trial.open()
    with pytest.raises(Refusal, match="An audit follows the review"):
        trial.draw("audit", 10)
    trial.member("ann").read_all()
    return trial


def test_an_audit_of_everyone_finds_the_real_sensitivity_and_changes_no_row(reviewed):
    table = reviewed.export("outcomes")
    confirmed = sum(row["status"] == "event" for row in table)
    reviewed.draw("audit", 160, stratified_by=["score"])
    reviewed.member("bob").read_charts()
    overall, *arms = Result(reviewed.protocol, unblinded=True).misses
    assert overall.missed.value == len(reviewed.first) - confirmed > 0
    assert overall.sensitivity.value == confirmed / len(reviewed.first)
    assert [each.name for each in arms] == ["control", "nudge"]
    assert sum(each.found for each in arms) == overall.found
    assert reviewed.export("outcomes") == table


def test_arms_show_only_after_a_logged_unblinding_that_ends_reviewing(reviewed):
    admin = reviewed.member("root", "admin")
    browser = admin.browser
    for response in (browser.get(RESULT), browser.post(RESULT, {"report": "unblinded"})):
        assert "nudge" not in response.content.decode()
    html = browser.post(RESULT, {"sure": 1, "reason": "Final"}, follow=True).content.decode()
    assert "nudge less control" in html
    assert "Corrected by the validation" in html
    assert (
        "Final"
        in next(r for r in reviewed.export("audit") if r["action"] == "unblinded")["details"]
    )
    admin.post(admin.base + "next/", expect=403)


def test_the_report_is_whole_in_itself_and_holds_no_patient_text_or_arm(reviewed):
    reviewed.change(codebook="Say **yes**.", threshold=0.8)
    reviewed.open()
    html = write_report(outcome=reviewed.outcome, by=None)
    saved = [base64.b64decode(each) for each in re.findall(r';base64,([^"]+)"', html)]
    assert len(saved) == 8
    assert all(ElementTree.fromstring(each).tag.endswith("svg") for each in saved[::2])
    assert from_csv(saved[1])[0] == {"stage": "patients", "part": "", "number": "160"}
    everything = html + "".join(each.decode() for each in saved)
    assert not re.search(r"nudge|(yes|not) 0\.\d{9}|>p\d+<|src=|href=\"(?!data:)|url\(", everything)
    words = " ".join(html.split())
    for said in ("amended 1 time", "codebook, threshold", "random sample of 60", "One abstractor"):
        assert said in words
    assert "nudge less control" in write_report(outcome=reviewed.outcome, by=None, unblinded=True)


def with_deaths(*deaths):
    trial = Trial(study={"data_through": day(40)})
    rows = [
        ["event", day(0), "a", ""],
        ["died", day(0), "a", deaths[0]],
        ["alive", day(0), "b", deaths[1]],
        ["unread", day(0), "b", ""],
        ["recent", day(35), "b", "NA"],
    ]
    trial.load("roster", [["patient_id", "index_date", "arm", "Death Date"], *rows])
    trial.notes(("event", 10, "hospice yes"), ("unread", 1, "hospice"))
    trial.open()
    ann = trial.member("ann")
    ann.read_all(lambda text: "yes" if "yes" in text else "unsure")
    return Result(trial.protocol, unblinded=True)


def test_incomplete_patients_are_shown_and_never_counted_as_having_no_event():
    found = with_deaths("", "")
    assert [tuple(group) for group in found.groups] == [("a", 1, 1, 0, 0), ("b", 0, 1, 2, 0)]
    assert found.comparisons[0].bounds == pytest.approx((-1 / 2, 2 / 3 - 1 / 2))
    curves = found.time_to_event.curves
    assert [(step.day, step.at_risk) for step in curves["b"]] == [(5, 2), (30, 1)]
    assert found.time_to_event.left_out == 1


def test_a_death_competes_with_the_event():
    found = with_deaths("1/3/2021", "12/31/2021").time_to_event
    assert (found.deaths, found.curves["a"][-1].estimate.value) == (1, 0.5)


@pytest.mark.parametrize(
    ("death", "reason"),
    [("1/3/2021", "could be month first or day first"), ("1900-01-01", "before the index date")],
)
def test_a_bad_death_date_gives_a_reason(death, reason):
    assert reason in with_deaths(death, "#N/A").time_to_event.reason


@pytest.mark.parametrize(("through", "end"), [(day(10), ""), (day(99), day(10))])
def test_an_event_after_the_end_of_follow_up_is_censored_on_that_day(through, end):
    trial = Trial(study={"data_through": through}, window_start=None, window_end=None)
    trial.load(
        "roster", [["patient_id", "index_date", "end_date"], *([p, day(0), end] for p in "abcd")]
    )
    trial.notes(("a", 10, "hospice yes"), ("b", 20, "hospice yes"))
    trial.open()
    trial.member("ann").read_all()
    (steps,) = Result(trial.protocol, unblinded=False).time_to_event.curves.values()
    assert [(step.day, step.at_risk, step.estimate.value) for step in steps] == [(10, 4, 0.25)]
    assert "does not count 1 event after" in report_of(trial)


def test_an_excluded_patient_is_not_called_incomplete():
    trial = Trial(measure=True).start(("p", 1, "hospice"), ("q", 1, "knee"))
    ann = trial.member("ann")
    ann.answer(ann.take(), "exclude", fields={"event_date": day(1)})
    words = report_of(trial)
    assert "Excluded patients have no part" in words
    assert "as incomplete" not in words


def test_the_power_command_needs_no_study_and_gives_the_papers_figure(installation):
    trial = ["power", "--n1", "1256", "--n2", "1256", "--p1", "0.335"]
    found = json.loads(installation.run(*trial, "--sensitivity", "0.926", "--json"))
    assert found["detectable_difference"] == pytest.approx(0.05702, abs=1e-5)
    assert "cannot be estimated" in installation.run(*trial, "--sensitivity=.4", "--specificity=.6")
    assert "such as 0.8 for 80%" in installation.run(*trial, "--power", "80", ok=False)
    assert not (installation.folder / "home").exists()


@pytest.mark.parametrize("query", ["", "p2=0.4", "p1=0&p2=0", "p1=1", "sensitivity=0", "n1=1&n2=1"])
def test_the_power_page_answers_at_the_edges(trial, query):
    response = trial.member("ann").browser.get(f"/power/?{query}")
    assert "Detectable increase" in response.content.decode()
    assert "nan" not in re.sub(r"base64,\S+", "", response.content.decode())


def test_an_audit_says_nothing_once_the_protocol_was_changed_to_catch_its_misses(reviewed):
    reviewed.draw("audit", 40)
    reviewed.member("bob").read_charts()
    reviewed.change(threshold=0.3)
    reviewed.open()
    (overall,) = Result(reviewed.protocol, unblinded=False).misses
    assert "has changed since" in overall.sensitivity.reason


def wave(tag):
    """Review finds one of the two events."""
    texts = ["hospice yes", "comfort yes", "knee", "hip"]
    return [(f"{tag}{n}", 1, text) for n, text in enumerate(texts)]


def audited(trial, size=9, **reading):
    ann = trial.member("ann")
    ann.read_all()
    trial.draw("audit", size)
    return ann.read_charts(**reading)


def audit_of(trial):
    return Result(trial.protocol, unblinded=False).audit


@pytest.mark.parametrize("change", [{"seed": 2}, {"codebook": "Comfort care counts."}])
def test_an_audit_is_read_anew_after_a_reread_or_a_new_codebook(change):
    trial = Trial().start(*wave("a"))
    trial.load("labels", [["patient_id", "label"], ["a3", 0]])
    assert audited(trial, is_event=lambda text: False) == 2
    trial.change(**change)
    trial.open(reread="codebook" not in change)
    assert trial.member("ann").read_charts() == 0
    assert audited(trial) == 3
    assert audit_of(trial).overall.sensitivity.value == 0.5
    trial.change(terms=["hospice", "palliative"])
    trial.open()
    assert audited(trial) == 0


def test_reading_anew_for_an_audit_leaves_an_earlier_sample_as_it_was():
    trial = Trial().start(*wave("a"))
    trial.draw("validation", 4)
    trial.member("bob").read_charts(lambda text: "hospice" in text)
    trial.change(codebook="Comfort care counts.")
    trial.open()
    assert audited(trial) == 3
    read = Result(trial.protocol, unblinded=False).validation.read
    assert (len(read.charts), read.events) == (4, 1)


@pytest.mark.parametrize("has_roster", [True, False])
def test_patients_who_join_after_an_audit_are_left_out_with_their_events(has_roster):
    trial = Trial(window_start=None, window_end=None)
    for tag in "ab":
        if has_roster:
            trial.roster(*(note[0] for note in wave(tag)))
        trial.notes(*wave(tag))
        if tag == "a":
            trial.open()
            audited(trial)
    trial.member("ann").read_all()
    overall = audit_of(trial).overall
    assert (overall.confirmed, overall.sensitivity.value) == (1, 0.5)
    assert "leaves out 4 patients who joined" in report_of(trial)


def test_an_audit_gives_no_estimate_once_more_windows_have_closed():
    trial = Trial(study={"data_through": None}).start(*wave("a"), ("a3", 30, "knee"))
    trial.load("roster", [["patient_id", "index_date"], ["b0", day(1)], ["b1", day(1)]])
    trial.notes(*wave("b")[:2])
    audited(trial)
    assert audit_of(trial).overall.sensitivity.value == 0.5
    trial.notes(("b1", 40, "knee"))
    found = Result(trial.protocol, unblinded=True)
    assert "1 patient came to have no event" in found.audit.overall.sensitivity.reason
    assert not found.is_corrected


def test_charts_with_no_notes_do_not_finish_an_audit():
    trial = Trial().start(*wave("a"))
    trial.roster(*(f"n{n}" for n in range(37)))
    audited(trial, 40, most=0)
    assert audit_of(trial).overall.sensitivity.value is None
    trial.member("ann").read_charts(most=1)
    assert "That audit is unfinished: 40 patients were drawn" in report_of(trial)


def test_a_stale_audit_does_not_hide_one_that_is_being_read():
    trial = Trial().start(*wave("a"))
    audited(trial, 1)
    trial.change(seed=2)
    trial.open()
    audited(trial, most=1)
    assert audit_of(trial).sample == trial.outcome.samples.last()


def test_the_methods_say_which_notes_and_flags_they_count():
    trial = Trial(measure=True, exclusion_start=-300, exclusion_end=20)
    trial.start(("p", 5, "hospice"), ("q", -100, "hospice"))
    trial.load("roster", [["patient_id", "index_date"], ["p", day(1)]])
    words = report_of(trial)
    assert "The 2 notes from day -300 to day 30" in words
    assert "leave out 1 patient whose dates changed" in words
    assert "of patients whose dates changed" in words
