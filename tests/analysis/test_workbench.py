import pytest

from analysis import workbench
from analysis.workbench import try_terms
from tests.cast import Trial

URL = "/studies/trial/outcomes/goc/terms/"


@pytest.fixture
def trial(db):
    trial = Trial(study={"mask_terms": ["Jumpstart"]}, drop=["negated"])
    trial.roster("0012345", "q", "r", "s")
    trial.notes(
        (
            "0012345",
            1,
            "MRN 0012345. Jumpstart led to hospice and morphine.\n\n" + "Stable today. " * 40,
        ),
        ("q", 1, "Jumpstart: hospice with morphine.\n\nNo hospice."),
        ("r", 1, "Chose hopsice."),
        ("s", 99, "Hospice, outside the window."),
    )
    return trial


def test_the_counts_are_those_that_screening_gives(trial):
    found = try_terms(trial.outcome, ["hospice"])
    trial.open()
    assert (
        found.passages_in_study == sum(trial.protocol.charts.values_list("flagged", flat=True)) == 2
    )
    assert (found.patients_flagged, found.matches, found.contexts) == (2, 3, {"negated": 1})
    assert found.hours == pytest.approx(2 * workbench.ASSUMED_SECONDS / 3600)
    assert (found.misspellings, found.neighbours) == ([("hopsice", 1)], [("morphine", 2)])


def test_a_large_study_is_sampled_and_scaled(db, monkeypatch):
    monkeypatch.setattr(workbench, "SAMPLE_CHARACTERS", 10_000)
    trial = Trial().start(*[(f"p{n}", 1, "hospice") for n in range(50)])
    found = try_terms(trial.outcome, ["hospice"])
    assert (found.sampled, found.passages_in_study) == (5, 50)


def test_the_page_shows_no_id_or_masked_word_and_only_an_admin_saves(trial):
    browser = trial.member("cy", "coordinator").browser
    page = browser.post(URL, {"terms": "hospice\njumpsta*"}, headers={"HX-Request": "true"}).text
    assert "<mark>hospice</mark>" in page
    assert [word for word in ("Jumpstart", "jumpstart", "0012345", "ARM_") if word in page] == []
    assert "at the mark" in browser.post(URL, {"terms": "(a"}).text
    assert browser.post(URL, {"terms": "other", "save": ""}).status_code == 403
    assert trial.outcome.terms == ["hospice"]


@pytest.mark.parametrize("term", ["hospice AND jumpstart", "hospice AND /MRN 001/"])
def test_no_query_can_find_out_who_has_a_masked_word_or_an_id(trial, term):
    found = try_terms(trial.outcome, [term])
    assert (found.passages, found.unmatched) == (0, [term])
