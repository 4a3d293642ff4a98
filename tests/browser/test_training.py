import pytest
from playwright.sync_api import expect

from tests.browser.conftest import inspect, press, showing, signed_in_admin
from tests.cast import as_csv, day
from tests.screening.test_training import labelled_notes

pytestmark = pytest.mark.browser


def test_an_admin_tries_a_query_trains_a_scorer_and_opens_the_review_with_it(
    installation, new_page
):
    study = 'slug = "s"\n[[outcomes]]\nkey = "k"\nname = "Comfort care"'
    installation.run("study", "apply", installation.write("study.toml", study))
    rows = [
        [n, patient, day(number), text, label]
        for n, (patient, number, text, label) in enumerate(labelled_notes())
    ]
    file = installation.write(
        "notes.csv", as_csv([["note_id", "patient_id", "note_date", "text", "label"], *rows])
    )
    for content in ("notes", "labels"):
        installation.run("import", content, "s", file)
    signed_in_admin(installation, page := new_page(), "s")
    press(page, "Try terms")
    page.get_by_label("Terms").fill("comfort WITHIN 2 (care OR only OR is)")
    expect(page.locator("#found")).to_contain_text("12 in the sample")
    press(page, "Train a scorer")
    press(page, "Train the linear scorer")
    expect(page.locator("#jobs")).to_contain_text("On held-out patients", timeout=60_000)
    press(page, "Screen with it")
    expect(page.locator("#jobs")).to_contain_text("12 of them flagged", timeout=60_000)
    press(page, "See the counts")
    press(page, "Train a scorer")
    inspect(page, "train")
    page.go_back()
    press(page, "Open the review")
    press(page, "Start reading")
    showing(page)
    expect(page.locator("#passage")).to_contain_text("omfort")
