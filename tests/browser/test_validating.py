import random

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import answer, inspect, press, ready, showing, signed_in_admin
from tests.cast import as_csv, day
from tests.installation import STUDY

pytestmark = pytest.mark.browser
FILLER = "The lungs are clear and the heart is regular. The wound is dry, and she walked today."
KINDS = [
    ("We spoke about what matters, and she chose hospice.", 0.9),
    ("She would rather be at home than live longer.", 0.3),
    ("A hospice leaflet lies on the table.", 0.6),
    ("Sodium is 139.", 0.1),
]


def set_up(installation):
    roster, notes, scores = [], [], []
    for n in range(16):
        roster.append([f"MRN{n:04}", day(0), ["Usual care", "Prompted"][n // 4 % 2], "NS"[n > 5]])
        words, score = KINDS[n % 4]
        notes.append([n, f"MRN{n:04}", day(n + 1), "Progress note", f"{FILLER}\n\n{words}"])
        score += random.Random(n).randint(0, 9) / 100
        scores += [[n, 0, len(FILLER), 0.05], [n, len(FILLER) + 2, len(notes[-1][-1]), score]]
    notes.append(["long", "MRN0003", day(9), "Consult", "\n\n".join([FILLER] * 14)])
    scores.append(["long", 0, 10, 0])
    installation.run("study", "apply", installation.write("study.toml", STUDY))
    for content, header, rows in (
        ("roster", "patient_id index_date arm site", roster),
        ("notes", "note_id patient_id note_date note_type text", notes),
        ("scores", "note_id start end score", scores),
    ):
        file = installation.write(f"{content}.csv", as_csv([header.split(), *rows]))
        installation.run("import", content, "trial", file)


def key(page, letter):
    """Presses a key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(letter)


def read_charts(page):
    press(page, "Read whole charts")
    while "no chart left" not in page.locator("main").inner_text():
        page.wait_for_selector("#surface[data-ready]")
        ready(page)
        text = page.locator("#sheet").inner_text()
        if "signed off" in text:
            key(page, "g")
            continue
        if "chose hospice" in text:
            page.keyboard.press("j")
            page.keyboard.press("m")
        elif "at home" in text:
            page.get_by_text("at home").click()
            inspect(page, "chart")
        while "Read on" in page.locator("#sign").inner_text():
            page.keyboard.press("n")
            assert text.count("lungs") == 14  # only a long note is paged through
        key(page, "n")
    press(page, "Back to the study")


def test_from_drawing_a_sample_to_the_report(installation, new_page, tmp_path):
    set_up(installation)
    page = new_page()
    signed_in_admin(installation, page, "trial")
    press(page, "Draw a sample")
    page.get_by_label("Patients", exact=True).fill("16")
    page.get_by_label("site").check()
    press(page, "Next")
    inspect(page, "sample-strata")
    press(page, "Draw the sample")
    inspect(page, "samples")
    read_charts(page)

    press(page, "Samples")
    press(page, "See the validation")
    expect(page.locator(".figures dd").first).to_contain_text("50.0%")
    inspect(page, "validation")
    press(page, "Read the misses")
    expect(page.get_by_text("Review would miss this patient")).to_have_count(4)
    inspect(page, "mistakes")

    press(page, "Planner")
    chosen = page.locator(".chosen:visible")
    expect(chosen).to_contain_text("50.0%")
    page.get_by_label("Threshold").press("End")
    expect(chosen).to_contain_text("100.0% (")
    page.get_by_label("Threshold").press("Home")
    while "at 0.5" not in chosen.inner_text():
        page.get_by_label("Threshold").press("ArrowRight")
    inspect(page, "planner")
    press(page, "Open the review at this threshold")
    press(page, "Start reading")
    for _ in range(8):
        showing(page)
        answer(page, "y" if "chose" in page.locator("#passage").inner_text() else "n")

    press(page, "Trial")
    press(page, "Dashboard")
    press(page, "Audit of misses")
    press(page, "Draw an audit sample")
    page.get_by_label("Patients", exact=True).fill("12")
    press(page, "Next")
    press(page, "Draw the sample")
    press(page, "See the audit")
    expect(page.get_by_role("row", name="Real sensitivity")).to_contain_text("50.0%")
    inspect(page, "audit")

    press(page, "Result")
    page.get_by_text("Unblind, to see").click()
    page.get_by_label("After this").check()
    page.get_by_label("Reason").fill("The final analysis")
    press(page, "Show me the arms")
    expect(page.get_by_role("heading", name="Prompted less Usual care")).to_be_visible()
    inspect(page, "result")
    with page.expect_download() as saving:
        page.get_by_role("link", name="as CSV").click()
    assert "at_risk" in saving.value.path().read_text()
    with page.expect_download() as saving:
        press(page, "Download the report with arms")
    report = saving.value.path().read_text()
    press(page, "Power")
    inspect(page, "power")

    page = new_page()
    page.set_content(report)
    expect(page.locator("#methods")).to_contain_text("stratified random sample of 16 patients")
    expect(page.get_by_role("row", name="Validation 0.")).to_be_visible()
    inspect(page, "report")
