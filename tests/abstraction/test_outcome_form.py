import pytest

from tests.cast import Trial

URL = "/studies/trial/outcomes/goc/"


@pytest.mark.django_db
def test_saving_the_form_as_it_is_shown_changes_nothing_and_clearing_it_clears():
    trial = Trial(
        terms=["@lung AND IgE > 1,000"],
        concepts={"lung": ['"cough, dry"', "(/a{1,3}b/ OR c)", "250.00", "401", "IgE > 1,200"]},
        cues={"negated": ["sin", "... descartado"]},
        eligible={"note_type": ["Consult, inpatient", "ED"]},
        drop=["negated", "other_person"],
    )
    before, browser = trial.outcome.choices(), trial.member("ada", "admin").browser
    shown = {field.name: field.value() for field in browser.get(URL).context["form"]}
    shown = {name: "" if value is None else value for name, value in shown.items()}
    assert browser.post(URL, shown).status_code == 302
    assert trial.outcome.choices() == before
    browser.post(
        URL, shown | {"terms": "a", "concepts": "", "cues": "", "eligible": "", "drop": []}
    )
    cleared = {"terms": ["a"], "concepts": {}, "cues": {}, "eligible": {}, "drop": []}
    assert trial.outcome.choices() == before | cleared
