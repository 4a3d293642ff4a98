import pytest

from abstraction.blinding import note_token
from tests.cast import Trial, day

pytestmark = pytest.mark.django_db
TALK = "We spoke of hospice for 20 minutes, yes."


def parts(shown, layer):
    return [shown["text"][start:end] for start, end, *_ in shown[layer]]


def test_one_verdict_settles_the_copies_and_the_event_takes_the_earliest_date(trial):
    trial.start(("p", 9, TALK), ("p", 12, TALK.replace(" for", "\r\n  for")))
    assert len(trial.member("ann").read_all()) == 1
    trial.notes(("p", 4, f"Lungs clear.\n\n{TALK}"))
    assert trial.result("p") == ("event", day(4))
    flags = [(r["note_id"], r["answer"], r["inherited"]) for r in trial.export("flags")]
    assert flags == [("N3", "yes", "1"), ("N1", "yes", "0"), ("N2", "yes", "1")]
    assert [row["inherited"] for row in trial.export("events")] == ["1"]


@pytest.mark.parametrize(
    ("second", "choices"),
    [
        (("q", 2, f"PLAN:\nRest.\n\n{TALK}"), {}),
        (("p", 2, f"PLAN:\nRest.\n\n{TALK.replace('20', '25')}"), {}),
        (("p", 2, f"FAMILY HISTORY:\nNone.\n\n{TALK}"), {}),
        (("p", 2, f"PLAN:\nRest.\n\n{TALK}"), {"stop": "all"}),
        (("p", 2, f"PLAN:\nRest.\n\n{TALK}"), {"copies": False}),
    ],
)
def test_nothing_is_inherited_where_anything_differs(second, choices):
    trial = Trial(**choices).start(("p", 1, f"PLAN:\nRest.\n\n{TALK}"), second)
    assert len(trial.member("ann").read_all(lambda text: "no")) == 2


def test_text_from_before_the_window_is_marked_and_reopens_when_its_original_arrives(trial):
    ann = trial.start(("p", 3, TALK)).member("ann")
    assert [each["predates"] for each in ann.read_all()] == [False]
    trial.notes(("p", -5, TALK))
    assert trial.result("p") == ("incomplete", "unread")
    assert [each["predates"] for each in ann.read_all(lambda text: "no")] == [True]
    assert trial.result("p") == ("no_event", "all_rejected")
    trial.change(window_start=-10)  # the original counts now, and nobody has judged it as such
    trial.open()
    assert trial.result("p") == ("incomplete", "unread")


def test_a_near_copy_dims_only_what_this_reader_judged_and_marks_the_change():
    first = "The family came to the ward today. We spoke of hospice for 20 minutes."
    notes = [("p", n, first.replace("20", f"{n}5")) for n in (1, 2, 3)]
    trial = Trial().start(*notes)
    ann, bob = trial.member("ann"), trial.member("bob")
    shown = ann.take()
    assert (parts(shown, "focus"), shown["familiar"]) == (
        ["We spoke of hospice for 15 minutes."],
        [],
    )
    shown = ann.answer(shown, "no")["assignment"]
    assert (len(shown["familiar"]), parts(shown, "changed")) == (2, ["25"])
    assert bob.take()["familiar"] == []


def test_no_difference_shows_where_a_masked_word_was():
    trial = Trial(study={"mask_terms": ["Jumpstart"]})
    trial.start(
        ("p", 1, "Used the Jumpstart guide on hospice."), ("p", 2, "Used the guide on hospice.")
    )
    ann = trial.member("ann")
    shown = ann.answer(ann.take(), "no")["assignment"]
    assert (shown["changed"], ann.note(shown)["new"]) == ([], [])


def test_the_surrounding_note_links_copied_text_to_its_source(trial):
    old = "Lungs are clear. Sodium is 139."
    trial.start(("p", 1, old), ("p", 2, f"{old} Chose hospice."), ("q", 1, "Private words."))
    ann = trial.member("ann")
    note = ann.note(held := ann.take())
    assert (parts(note, "new"), len(note["copied"])) == (["Chose hospice."], 2)
    assert [(n["study_day"], round(n["new_share"], 2)) for n in note["timeline"]] == [
        (1, 1),
        (2, 0.33),
    ]
    address = f"/api/v1/assignments/{held['id']}/note/?note="
    assert ann.api.get(address + note["copied"][0][2]).json()["text"] == old
    assert ann.api.get(address + note_token(trial.study.notes.last().pk)).status_code == 404
    assert [row["new_information_proportion"] for row in trial.export("novelty")] == [
        "1.0",
        "0.3333",
        "1.0",
    ]


@pytest.mark.parametrize(
    ("purpose", "is_aided"), [("training", True), ("validation", False), ("audit", False)]
)
def test_only_a_training_chart_shows_what_is_new(trial, purpose, is_aided):
    ann = trial.start(("p", 1, "hospice"), ("p", 2, "hospice")).member("ann")
    ann.read_all()
    trial.draw(purpose, 1)
    page = ann.browser.get("/studies/trial/outcomes/goc/charts/", follow=True)
    assert ("timeline" in page.context["shown"]) == is_aided


def test_a_repeated_value_is_read_again_where_the_latest_decides():
    trial = Trial(stop="last", terms=["BP"])
    trial.start(("p", 1, "BP 128 yes"), ("p", 10, "BP 158 yes"), ("p", 20, "BP 128 yes"))
    trial.member("ann").read_all()
    assert trial.result("p") == ("event", day(20))


def test_the_timeline_leaves_out_ineligible_notes_and_those_after_the_window():
    trial = Trial(eligible={"note_type": ["Progress"]})
    trial.roster("p")
    rows = [(-9, "Progress"), (1, "Research"), (2, "Progress"), (200, "Progress")]
    notes = [["p", day(n), kind, f"hospice {n}"] for n, kind in rows]
    trial.load("notes", [["patient_id", "note_date", "note_type", "text"], *notes])
    trial.open()
    ann = trial.member("ann")
    assert [each["study_day"] for each in ann.note(ann.take())["timeline"]] == [-9, 2]
