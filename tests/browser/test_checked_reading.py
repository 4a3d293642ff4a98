import pytest
from playwright.sync_api import expect

from tests.browser.conftest import answer, inspect, join, press, read, ready, signed_in_admin
from tests.cast import as_csv, day, from_csv
from tests.installation import STUDY

pytestmark = pytest.mark.browser
OLD = "The lungs are clear. The wound is dry."
FIRST = "Her son came to the ward. A hospice leaflet was left in room 12. She slept well."
SECOND = FIRST.replace("A hospice leaflet was left", "She chose hospice")
NOTES = [
    (-3, "Seen in clinic. Hospice was never raised."),
    (1, f"{OLD}\n\n{FIRST}"),
    (
        5,
        f"{OLD} Sodium is 131.\n\n{SECOND}",
    ),
    (8, "Seen in clinic. Hospice was never raised."),
]


def open_study(installation, settings):
    installation.run("study", "apply", installation.write("study.toml", STUDY + settings))
    roster = [["patient_id", "index_date"], ["MRN0001", day(0)]]
    notes = [["patient_id", "note_date", "text"], *(["MRN0001", day(n), t] for n, t in NOTES)]
    for content, rows in (("roster", roster), ("notes", notes)):
        installation.run("import", content, "trial", installation.write("in.csv", as_csv(rows)))
    installation.run("screen", "trial")
    installation.run("open", "trial")


def row_of(installation):
    installation.run("export", "trial", "outcomes", "--out", "out.csv")
    return from_csv((installation.folder / "out.csv").read_bytes())[0]


def test_two_abstractors_disagree_and_the_decision_corrects_the_table(installation, new_page):
    open_study(installation, "double_review = 1")
    admin, ann, bob, newcomer = (new_page() for _ in range(4))
    address = signed_in_admin(installation, admin, "trial")
    for name, page in {"ann": ann, "bob": bob}.items():
        join(installation, page, address, "trial", name, "abstractor")
    press(ann, "Start reading")
    expect(ann.locator("#passage .focus").first).to_be_visible()
    answer(ann, "y")
    ann.keyboard.press("p")  # or she might be given a passage while Bob reads
    press(bob, "Start reading")
    expect(bob.locator("#passage")).to_contain_text("leaflet")
    answer(bob, "n")
    assert row_of(installation)["status"] == "incomplete"

    expect(bob.locator("#passage .copied").first).to_contain_text("Her son came")
    inspect(bob, "near-copy")
    bob.keyboard.press("s")
    expect(bob.locator("#note-text .new").first).to_have_text("Sodium is 131.")
    bob.keyboard.press("j")
    expect(bob.locator("#note-text .current")).to_have_text("Sodium is 131.")
    inspect(bob, "new-information")
    bob.locator("#note-text .source").first.click()
    expect(bob.locator("#note-name")).to_contain_text("Day 1")
    bob.keyboard.press("s")
    answer(bob, "y")
    ann.keyboard.press("p")
    expect(ann.locator("#passage")).to_contain_text("She chose")
    answer(ann, "y")

    press(admin, "Adjudication")
    inspect(admin, "adjudication")
    press(admin, "Start resolving")
    expect(admin.locator("#passage")).to_contain_text("leaflet")
    ready(admin)
    admin.keyboard.press("n")
    expect(admin.get_by_role("alert")).to_contain_text("Give a reason")
    admin.get_by_label("Reason").fill("A leaflet is no talk")
    inspect(admin, "disagreement")
    admin.keyboard.press("Enter")
    ready(admin)
    admin.keyboard.press("n")
    expect(admin.get_by_text("Nothing needs a decision")).to_be_visible()
    assert row_of(installation)["event_date"] == day(5)
    press(admin, "Agreement")
    expect(admin.locator(".figures dd").first).to_contain_text("50.0%")
    inspect(admin, "agreement")

    join(installation, newcomer, address, "trial", "new", "abstractor")
    press(newcomer, "Practise")
    expect(newcomer.locator("#passage")).to_contain_text("leaflet")
    ready(newcomer)
    newcomer.keyboard.press("y")
    expect(newcomer.get_by_text("A leaflet is no talk")).to_be_visible()
    inspect(newcomer, "practice")


def test_a_measures_fields_are_filled_in_by_keyboard(installation, new_page):
    fields = '["Setting: choice; of clinic, home", "Minutes: number; from 1"]'
    open_study(installation, f'measure = true\nstop = "last"\nwins = "hit"\nfields = {fields}')
    signed_in_admin(installation, page := new_page(), "trial")
    press(page, "Start reading")
    expect(page.locator("#older")).to_be_visible()
    answer(page, "n")
    held = read(page)
    page.evaluate("performance.now = () => 1e6")  # however soon a refused answer is put right
    page.keyboard.press("x")
    page.keyboard.press("Escape")
    page.keyboard.press("y")
    page.keyboard.type(f"{day(4)}\nh\n0\n")
    expect(page.locator("#status")).to_have_text("Minutes is at least 1.")
    inspect(page, "fields")
    page.keyboard.type(".5e2\n")
    expect(page.locator("#surface")).not_to_have_attribute("data-assignment", held)
    row = row_of(installation)
    assert (row["event_date"], row["setting"], row["minutes"]) == (day(4), "home", "50.0")
    press(page, "Trial")
    press(page, "Measures")
    inspect(page, "measures")
