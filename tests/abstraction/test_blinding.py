import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from abstraction.masking import hide_id, remove_terms
from abstraction.models import Verdict
from studies.refusal import Refusal
from tests.cast import Trial, day

SECRETS = ["Jumpstart", "ARM_A", "0012345", "12345", "Northside", day(3), '"score"', '"arm"']


@pytest.fixture
def revealing(db):
    trial = Trial(study={"mask_terms": ["Jumpstart, ICP"]}, codebook="Ignore the Jumpstart guide.")
    trial.load(
        "roster",
        [["patient_id", "index_date", "arm", "site"], ["0012345", day(0), "ARM_A", "Northside"]],
    )
    text = "MRN: 0012345 (12345), ARM_A.\n\nPer the JUMPSTART guide, hospice was raised."
    text += "\n\nJumpstart sent."
    header = ["patient_id", "note_date", "note_type", "arm", "text"]
    trial.load("notes", [header, ["0012345", day(3), "Jumpstart note", "ARM_A", text]])
    trial.open()
    return trial


def assert_blind(text):
    assert [secret for secret in SECRETS if secret.lower() in text.lower()] == []


def test_nothing_sent_to_an_abstractor_or_a_coordinator_unblinds(revealing):
    ann = revealing.member("ann")
    assignment = ann.take()
    assert assignment["text"] == "Per the guide, hospice was raised."
    assert (assignment["note_type"], assignment["study_day"]) == ("note", 3)
    note = ann.note(assignment)
    assert note["text"][slice(*note["passage"])] == assignment["text"]
    ann.answer(assignment, "unsure", comment="Was Jumpstart used for 0012345?", revealed_arm=True)
    assert_blind(json.dumps([assignment, note, ann.api.get(ann.base + "codebook/").json()]))
    assert_blind(ann.browser.get("/studies/trial/outcomes/goc/review/").text)
    coordinator = revealing.member("cy", "coordinator").browser
    for page in ("dashboard/", "unsure/", f"unsure/{Verdict.objects.get().pk}/"):
        assert_blind(coordinator.get(f"/studies/trial/outcomes/goc/{page}").text)
    assert (
        "1 passage</strong> revealed"
        in coordinator.get("/studies/trial/outcomes/goc/dashboard/").text
    )


def test_whoever_unblinds_can_no_longer_review(revealing):
    admin = revealing.member("ada", "admin")
    assert admin.take()
    revealing.export("outcomes", by=admin.user, unblinded=True)
    assert "seen this study's arms" in admin.post(admin.base + "next/", expect=403)["detail"]


@pytest.mark.django_db
def test_only_a_study_with_no_arms_may_show_ids_and_dates():
    trial = Trial(study={"blind": False})
    with pytest.raises(Refusal, match="must be blind"):
        trial.roster("p")
    trial.load("roster", [["patient_id", "index_date"], ["0012345", day(0)]])
    trial.notes(("0012345", 3, "hospice"))
    trial.open()
    assignment = trial.member("ann").take()
    assert (assignment["patient"], assignment["note_date"]) == ("0012345", day(3))


@pytest.mark.parametrize("before", ["😀😀 ", "one\r\ntwo\r\n", "İİİ ", "Jumpstart: "])
def test_highlights_cover_the_right_characters(db, before):
    trial = Trial(study={"mask_terms": ["Jumpstart"]}).start(
        ("p", 1, f"{before}Hospice, then more.")
    )
    assignment = trial.member("ann").take()
    assert [assignment["text"][a:b] for a, b in assignment["highlights"]] == ["Hospice"]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Per the Jumpstart guide.", "Per the guide."),
        ("We used Jumpstart.", "We used."),
        ("The guide (Jumpstart) helped.", "The guide helped."),
        ('Sent "Jumpstart" today', "Sent today"),
        ("Plan\nJumpstart\nRest", "Plan\nRest"),
        ("Jumpstart: sent", "sent"),
        ("the jump-\nstart guide", "the guide"),
        ("a Jumpstart-prompted talk", "a prompted talk"),
        ("the JumpStart's effect; myJumpstarted2 too", "the effect; too"),
        ("sent the study\r\n  guide today", "sent the today"),
        ("a study Jumpstart guide here", "a here"),
        ("Used Jump start and jump\nstart today", "Used and today"),
        ("family, Jumpstart, and staff", "family, and staff"),
        ("Seen. Jumpstart. Next", "Seen. Next"),
        ("Seen\nJumpstart. Next", "Seen\nNext"),
        ('the "Jumpstart guide"', 'the "guide"'),
        ("One\n\nJumpstart\n\nTwo", "One\n\nTwo"),
        ("One\r\nJumpstart\r\n\r\nTwo", "One\r\n\r\nTwo"),
        ("Family group agreed, as a group as before", "Family group agreed, as a group as before"),
        ("Treatment abandoned in TREATMENT_A", "Treatment abandoned in"),
        ("GOC and GOCs, but no gocart", "and, but no gocart"),
    ],
)
def test_a_masked_term_leaves_no_mark_and_takes_nothing_else(text, masked):
    terms = ["Jumpstart", "study guide", "GOC", "group A"]
    assert remove_terms(text, terms, codes=["Treatment_A"])[0] == masked


@pytest.mark.parametrize(
    ("patient_id", "text", "shown"),
    [
        ("0012345", "MRN0012345, 12345, 912345", "MRN[id], [id], 912345"),
        ("AB-77", "ab-77 and crab-77", "[id] and crab-77"),
        ("40", "40 mg", "40 mg"),
    ],
)
def test_a_patients_id_is_hidden_in_the_text(patient_id, text, shown):
    assert hide_id(text, patient_id)[0] == shown


PIECES = st.lists(
    st.sampled_from(["Jumpstart", "jump", "start", " ", "\n", "(", ")", "-", "x", "İ"])
)


@given(PIECES, PIECES)
def test_masking_removes_every_term_and_keeps_track_of_the_passage(before, after):
    head = "".join(before) + " "
    text = f"{head}PASSAGE {''.join(after)}"
    masked, (start, end) = remove_terms(text, ["Jumpstart"], (len(head), len(head) + 7))
    assert "jumpstart" not in masked.lower()
    assert masked[start:end] == "PASSAGE"
