import pytest

from abstraction.preview import preview
from abstraction.protocols import caveats, draft_protocol, fingerprint, start_opening
from studies.refusal import Refusal
from tests.cast import Trial, day

pytestmark = pytest.mark.django_db


def test_a_change_waits_for_a_new_version_and_loses_no_verdict(trial):
    ann = trial.start(("p", 1, "hospice yes"), ("q", 1, "comfort yes")).member("ann")
    ann.read_all()
    trial.change(terms=["comfort"])
    trial.screen()
    assert trial.result("p") == ("event", day(1))
    assert "(terms)" in caveats(trial.study)[0]
    changes = preview(draft_protocol(trial.outcome)).changes
    assert [(c.patient_id, c.before.status, c.after.status) for c in changes] == [
        ("p", "event", "no_event"),
        ("q", "no_event", "incomplete"),
    ]
    trial.open()
    assert trial.result("p") == ("no_event", "none_flagged")
    assert [row["counts"] for row in trial.export("verdicts")] == ["0"]
    trial.change(terms=["comfort", "hospice"])
    trial.open()
    assert [each["text"] for each in ann.read_all()] == ["comfort yes"]
    assert trial.result("p") == ("event", day(1))
    assert trial.row("p")["protocol_version"] == "3"


@pytest.mark.parametrize(("reread", "reads"), [(False, 0), (True, 1)])
def test_a_changed_codebook_offers_a_second_reading(trial, reread, reads):
    ann = trial.start(("p", 1, "hospice yes")).member("ann")
    ann.read_all()
    trial.change(codebook="Stricter")
    trial.open(reread=reread)
    assert len(ann.read_all(lambda text: "no")) == reads
    assert trial.row("p")["status"] == ("no_event" if reread else "event")
    assert len(trial.export("verdicts")) == 1 + reads


def test_a_changed_index_date_leaves_the_patient_incomplete_until_a_new_version(trial):
    trial.start(("p", 1, "hospice yes"), ("q", 1, "hospice yes")).member("ann").read_all()
    trial.load("roster", [["patient_id", "index_date"], ["p", day(2)], ["q", day(0)]])
    assert trial.result("p") == ("incomplete", "dates_changed")
    assert trial.result("q") == ("event", day(1))
    trial.open()
    assert trial.result("p") == ("no_event", "no_notes")


def test_a_date_changed_back_restores_the_result(trial):
    trial.start(("p", 1, "hospice yes")).member("ann").read_all()
    for index in (2, 0):
        trial.load("roster", [["patient_id", "index_date"], ["p", day(index)]])
    assert trial.result("p") == ("event", day(1))


def test_only_the_protocol_that_was_previewed_is_opened(trial):
    trial.roster("p")
    trial.notes(("p", 1, "hospice"))
    trial.screen()
    draft = draft_protocol(trial.outcome)
    job = start_opening(draft=draft, seen=fingerprint(draft), by=None)
    trial.change(window_end=60)
    with pytest.raises(Refusal, match="Look at the counts again"):
        trial.finish(job)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"terms": []}, "has no terms"),
        ({"terms": ["absent"]}, "flag nothing"),
        ({"window_start": 20}, "No note counts"),
        ({"scorer": "imported"}, "Import them first"),
    ],
)
def test_a_review_with_nothing_to_read_is_not_opened(choices, message):
    trial = Trial(**choices)
    with pytest.raises(Refusal, match=message):
        trial.start(("p", 1, "hospice"))
    assert trial.protocol is None


def order_of(slug, arms, **choices):
    trial = Trial(slug, stop="all", **choices)
    roster = [[f"p{n}", day(0), arms[n % len(arms)]] for n in range(8)]
    trial.load("roster", [["patient_id", "index_date", "arm"], *roster])
    trial.notes(*[(f"p{n}", d, f"hospice p{n} {d}") for n in range(8) for d in range(4)])
    trial.open()
    return [tuple(each["text"].split()[1:]) for each in trial.member("ann").read_all()]


def test_the_order_follows_the_seed_and_not_the_arm():
    order = order_of("one", "AB")
    assert order == order_of("two", "BBA") != order_of("three", "AB", seed=2)


def test_earliest_first_fills_the_same_places_as_the_plain_shuffle():
    earliest, shuffled = order_of("one", "A"), order_of("two", "A", order="shuffled")
    assert [patient for patient, _ in earliest] == [patient for patient, _ in shuffled]
    assert sorted(earliest, key=lambda each: each[0]) == sorted(earliest)
    assert sorted(shuffled, key=lambda each: each[0]) != sorted(shuffled)


def test_a_new_version_leaves_readers_the_passages_on_their_screens(trial):
    trial.start(*[(f"p{n}", 1, "hospice") for n in range(3)])
    ann, bob = trial.member("ann"), trial.member("bob")
    hers, his = ann.take(), bob.take()
    trial.change(window_end=40)
    trial.open()
    assert [ann.answer(hers, "no")["stored"], bob.answer(his, "yes")["stored"]] == [True, True]


def test_an_opening_that_was_cancelled_is_not_done_and_takes_up_no_later_dates(trial, monkeypatch):
    ann = trial.start(("p", 1, "hospice yes")).member("ann")
    ann.read_all()
    trial.change(window_end=40)
    with monkeypatch.context() as patch:
        patch.setattr("chartsift.workflows.fill_queue", lambda protocol: iter(()))
        trial.open()
    assert ann.next()["state"] == "waiting"
    trial.load("roster", [["patient_id", "index_date"], ["p", day(2)]])
    assert trial.result("p") == ("incomplete", "dates_changed")


def test_the_counts_show_a_term_that_is_found_nowhere():
    trial = Trial(terms=["hospice", "smok"]).start(("p", 1, "Smokes. Hospice, hospice."))
    trial.notes(("p", 2, "hospice"))
    assert trial.protocol.hits == [("hospice", 3), ("smok", 0)]


def test_a_request_to_read_again_is_not_reported_done_by_another_opening(trial):
    trial.start(("p", 1, "hospice yes")).change(codebook="New")
    drafts = [draft_protocol(trial.outcome, reread=choice) for choice in (False, True)]
    first, second = (start_opening(draft=d, seen=fingerprint(d), by=None) for d in drafts)
    assert "under version 2" in trial.finish(first)
    with pytest.raises(Refusal, match="chose otherwise about reading again"):
        trial.finish(second)
