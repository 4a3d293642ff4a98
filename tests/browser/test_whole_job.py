"""From an empty installation to the downloaded table, with no terminal."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import answer, inspect, press, showing
from tests.cast import as_csv, day, from_csv

pytestmark = pytest.mark.browser

PASSWORD = "a long enough phrase"
ROSTER = [["MRN", "Index date", "Arm"], *([f"00{n}0", day(0), f"ARM_{n % 2}"] for n in range(1, 5))]
NOTES = [
    ["patient_id", "note_date", "author_role", "text"],
    ["0010", day(2), "MD", "Stable.\n\nWith the Jumpstart guide, she chose hospice."],
    ["0010", day(9), "MD", "Again she chose hospice."],
    ["0020", day(4), "MD", "Her husband was in hospice."],
    ["0030", day(5), "NP", "Perhaps hospice."],
    ["0040", day(5), "RN", "She chose hospice."],
]


def fill(page, fields):
    for label, value in fields.items():
        page.get_by_label(label, exact=True).fill(value)


def next_step(page, title):
    step = page.locator(".checklist .next")
    expect(step).to_contain_text(title)
    expect(page.locator("#jobs[hx-get]")).to_have_count(0)
    step.locator(".primary").click()


def choose_file(page, rows):
    file = {"name": "file.csv", "mimeType": "text/csv", "buffer": as_csv(rows).encode()}
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("h1")).to_contain_text("Check the columns")


def upload(page, rows):
    choose_file(page, rows)
    assert "ARM_" not in page.content()
    page.get_by_role("button", name="Import").click()


def invite(admin, new_page, name, role):
    fill(admin, {"Username": name})
    admin.get_by_label("Role", exact=True).select_option(role)
    press(admin, "Add to the team")
    page = new_page()
    page.goto(admin.get_by_label(f"Send this link to {name}").input_value())
    inspect(page, "set-password")
    fill(page, {"New password": PASSWORD, "New password confirmation": PASSWORD})
    press(page, "Save and sign in")
    return page


def test_a_team_runs_a_study(installation, new_page):
    address, admin = installation.serve(), new_page()
    admin.goto(address)
    inspect(admin, "sign-in")
    admin.goto(installation.printed(r"first admin account at (\S+)"))
    inspect(admin, "first-admin")
    fill(admin, {"Username": "admin", "Password": PASSWORD, "Password confirmation": PASSWORD})
    press(admin, "Create the account")
    inspect(admin, "home")
    press(admin, "Create a study")
    settings = {
        "Words that would reveal the arm": "Jumpstart",
        "Notes are complete through": day(90),
    }
    fill(admin, {"Name": "Goals of care"} | settings)
    inspect(admin, "new-study")
    press(admin, "Create the study")
    inspect(admin, "checklist")

    next_step(admin, "Define an outcome")
    fill(admin, {"Name": "Talk", "Codebook": "**Yes** if she chose.", "Terms": "(hospice"})
    fill(admin, {"First day": "0", "Last day": "30", "Eligible notes": "author_role: MD, NP"})
    press(admin, "Save the outcome")
    expect(admin.locator(".errorlist")).to_contain_text("bracket is not closed")
    inspect(admin, "outcome")
    fill(admin, {"Terms": "hospice"})
    press(admin, "Save the outcome")

    next_step(admin, "Add the team")
    abstractor = invite(admin, new_page, "reader", "abstractor")
    coordinator = invite(admin, new_page, "lead", "coordinator")
    inspect(admin, "team")
    press(admin, "Back to the checklist")

    next_step(admin, "Import the roster")
    upload(admin, ROSTER)
    next_step(admin, "Import the notes")
    inspect(admin, "upload")
    upload(admin, [*NOTES, ["0040", "soon", "MD", "Well."]])
    expect(admin.locator("#jobs")).to_contain_text("Row 7, column 'note_date'")
    inspect(admin, "refused-import")
    next_step(admin, "Import the notes")
    choose_file(
        admin,
        [
            ["Chart", "Seen on", "Grade", "What was written"],
            *([p, f"1/{d[-2:]}/2021", *rest] for p, d, *rest in NOTES[1:]),
        ],
    )
    expect(admin.get_by_role("button", name="Import")).to_be_disabled()
    inspect(admin, "columns-unknown")
    columns = {
        "Patient id": "Chart",
        "Note date": "Seen on",
        "Author's role": "Grade",
        "Text": "What was written",
    }
    for label, column in columns.items():
        with admin.expect_response(lambda response: "?" in response.url):
            admin.get_by_label(label, exact=True).select_option(column)
        expect(admin.locator(".htmx-request, .htmx-settling")).to_have_count(0)
    expect(admin.get_by_role("status")).to_contain_text("more than one way")
    admin.get_by_label("Order of day and month").select_option("mdy")
    expect(admin.locator(".sample")).to_contain_text("3 Jan 2021")
    assert "Jumpstart" not in admin.content()
    inspect(admin, "columns")
    press(admin, "Only check the whole file")
    expect(admin.locator("#jobs")).to_contain_text("nothing was stored")
    press(admin, "Back to the file")
    admin.get_by_role("button", name="Import").click()
    press(admin, "What came in")
    expect(admin.locator("main")).to_contain_text("5 new notes")
    inspect(admin, "arrived")
    press(admin, "Back to the checklist")
    press(admin, "Try terms")
    expect(admin.locator("#found")).to_contain_text("4 in the sample")
    fill(admin, {"Terms": "hospise"})
    press(admin, "hospice 4")
    expect(admin.locator("#found mark")).to_have_count(4)
    assert "Jumpstart" not in admin.content()
    inspect(admin, "workbench")
    fill(admin, {"Terms": "hospic*"})
    press(admin, "Make these the outcome's terms")
    next_step(admin, "Screen the notes")
    next_step(admin, "Look at the counts")
    expect(admin.locator(".figures")).to_contain_text("of 5, in 3 patients")
    inspect(admin, "counts")
    press(admin, "Open the review")
    expect(admin.locator("#jobs")).to_contain_text("the review is open")

    abstractor.reload()
    inspect(abstractor, "abstractor-home")
    press(abstractor, "Start reading")
    for _ in range(3):
        showing(abstractor)
        text = abstractor.locator("#passage").inner_text()
        assert "Jumpstart" not in text
        if "Perhaps" in text:
            abstractor.keyboard.type("cnot sure why\n")
        answer(abstractor, "y" if "chose" in text else "u" if "Perhaps" in text else "n")
    expect(abstractor.locator("#passage")).to_contain_text("nothing left to read")
    expect(abstractor.locator("#tally")).to_contain_text("Today 3 read")
    inspect(abstractor, "review-done")

    coordinator.reload()
    press(coordinator, "Dashboard")
    expect(coordinator.locator(".figures")).to_contain_text("3 of 4")
    inspect(coordinator, "small-dashboard")
    press(coordinator, "Resolve")
    press(coordinator, "Start resolving")
    expect(coordinator.locator(".history")).to_contain_text("not sure why")
    inspect(coordinator, "decide")
    coordinator.keyboard.type("cshe agreed\ny")
    expect(coordinator.locator("main")).to_contain_text("Nothing needs a decision")
    inspect(coordinator, "unsure")

    for tab in ("Data", "Settings", "Exports"):
        admin.get_by_role("navigation").get_by_role("link", name=tab).click()
        inspect(admin, tab.lower())
    with admin.expect_download() as download:
        press(admin, "Download outcomes")
    rows = from_csv(download.value.path().read_bytes())
    assert [
        (row["patient_id"], row["status"], row["event_date"], row["basis"]) for row in rows
    ] == [
        ("0010", "event", day(2), "confirmed"),
        ("0020", "no_event", "", "all_rejected"),
        ("0030", "event", day(5), "confirmed"),
        ("0040", "no_event", "", "no_notes"),
    ]
    for name in ("password", "tokens", "nowhere"):
        admin.goto(f"{address}/{name}/")
        inspect(admin, name)
