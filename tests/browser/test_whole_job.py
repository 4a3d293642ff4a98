"""The tutorial, with its own files and values, and with a few mistakes and detours on the way."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import answer, inspect, press, ready, showing
from tests.cast import as_csv, day, from_csv
from tests.installation import HEADER
from tests.manual import ROOT, tables

pytestmark = pytest.mark.browser

PASSWORD = "a long enough phrase"
FILES = ROOT / "examples/tutorial"
STUDY, OUTCOME, COLUMNS, KEYS, TABLE = tables("docs/tutorial.md")
BAD_DATE = [[*HEADER, "author_role"], ["0010", day(2), "Well.", "MD"], ["0040", "soon", "", "MD"]]


def entries(table):
    return {label: value.strip("`") for label, value in table[1:]}


def fill(page, fields):
    for label, value in fields.items():
        page.get_by_label(label, exact=True).fill(value)


def next_step(page, button):
    action = page.locator(".checklist .next .primary")
    expect(action).to_have_text(button)
    expect(page.locator("#jobs[hx-get]")).to_have_count(0)
    action.click()


def choose_file(page, file):
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("h1")).to_contain_text("Check the columns")
    page.wait_for_load_state()


def upload(page, file):
    choose_file(page, file)
    assert "prompted" not in page.content() and "usual care" not in page.content()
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


def test_a_team_that_follows_the_tutorial_gets_its_table(installation, new_page):
    address, admin = installation.serve(), new_page()
    admin.goto(address)
    inspect(admin, "sign-in")
    admin.goto(installation.printed(r"first admin account at (\S+)"))
    inspect(admin, "first-admin")
    fill(admin, {"Username": "admin", "Password": PASSWORD, "Password confirmation": PASSWORD})
    press(admin, "Create the account")
    inspect(admin, "home")
    press(admin, "Create a study")
    fill(admin, entries(STUDY))
    inspect(admin, "new-study")
    press(admin, "Create the study")
    inspect(admin, "checklist")

    next_step(admin, "Add an outcome")
    fill(admin, entries(OUTCOME))
    inspect(admin, "outcome")
    fill(admin, {"Terms": "(hospice"})
    press(admin, "Save the outcome")
    expect(admin.locator(".errorlist")).to_contain_text("bracket is not closed")
    inspect(admin, "refused-outcome")
    fill(admin, {"Terms": "hospic*"})
    press(admin, "Save the outcome")

    next_step(admin, "Add people")
    abstractor = invite(admin, new_page, "reader", "abstractor")
    coordinator = invite(admin, new_page, "lead", "coordinator")
    inspect(admin, "team")
    press(admin, "Back to the checklist")

    next_step(admin, "Import a roster")
    upload(admin, FILES / "roster.csv")
    next_step(admin, "Import notes")
    inspect(admin, "upload")
    upload(admin, installation.folder / installation.write("bad.csv", as_csv(BAD_DATE)))
    expect(admin.locator("#jobs")).to_contain_text("Row 3, column 'note_date'")
    inspect(admin, "refused-import")
    next_step(admin, "Import notes")
    choose_file(admin, FILES / "notes.csv")
    expect(admin.get_by_role("button", name="Import")).to_be_disabled()
    inspect(admin, "columns-unknown")
    *columns, (order_label, order) = COLUMNS[1:]
    for label, column in columns:
        with admin.expect_response(lambda response: "?" in response.url):
            admin.get_by_label(label, exact=True).select_option(column)
        expect(admin.locator(".htmx-request, .htmx-settling")).to_have_count(0)
    expect(admin.get_by_role("status")).to_contain_text("more than one way")
    admin.get_by_label(order_label).select_option(label=order)
    expect(admin.locator(".sample")).to_contain_text("3 Jan 2021")
    assert "Jumpstart" not in admin.content()
    inspect(admin, "columns")
    press(admin, "Only check the whole file")
    expect(admin.locator("#jobs")).to_contain_text("nothing was stored")
    press(admin, "Back to the file")
    admin.get_by_role("button", name="Import").click()
    press(admin, "What came in")
    expect(admin.locator("main")).to_contain_text("6 new notes")
    inspect(admin, "arrived")
    press(admin, "Back to the checklist")
    press(admin, "Try terms")
    expect(admin.locator("#found")).to_contain_text("4 in the sample")
    fill(admin, {"Terms": "hospise"})
    press(admin, "hospice 4")
    expect(admin.locator("#found mark")).to_have_count(4)
    assert "Jumpstart" not in admin.content()
    inspect(admin, "workbench")
    fill(admin, {"Terms": entries(OUTCOME)["Terms"]})
    press(admin, "Make these the outcome's terms")
    next_step(admin, "Screen")
    next_step(admin, "See the counts")
    expect(admin.locator(".figures")).to_contain_text("of 6, in 3 patients")
    expect(admin.locator("main")).to_contain_text("hospice found 5 times")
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
        [key] = [key[1].lower() for words, key in KEYS[1:] if words in text]
        if key == "y":
            inspect(abstractor, "passage")
        if key == "u":
            abstractor.keyboard.type("cNot clear that he took part\n")
        answer(abstractor, key)
    expect(abstractor.locator("#passage")).to_contain_text("nothing left to read")
    expect(abstractor.locator("#tally")).to_contain_text("Today 3 read")
    inspect(abstractor, "review-done")

    coordinator.reload()
    press(coordinator, "Dashboard")
    expect(coordinator.locator(".figures")).to_contain_text("4 of 5")
    inspect(coordinator, "small-dashboard")
    press(coordinator, "Resolve")
    press(coordinator, "Start resolving")
    expect(coordinator.locator(".history")).to_contain_text("Not clear that he took part")
    inspect(coordinator, "decide")
    ready(coordinator)
    coordinator.keyboard.type("cHe was at the meeting\ny")
    expect(coordinator.locator("main")).to_contain_text("Nothing needs a decision")
    inspect(coordinator, "unsure")

    for tab in ("Data", "Settings"):
        admin.get_by_role("navigation").get_by_role("link", name=tab).click()
        inspect(admin, tab.lower())
    press(admin, entries(STUDY)["Name"])
    next_step(admin, "Export")
    inspect(admin, "exports")
    with admin.expect_download() as download:
        press(admin, "Download outcomes")
    rows = from_csv(download.value.path().read_bytes())
    assert [[row[name] for name in TABLE[0]] for row in rows] == TABLE[1:]
    for name in ("password", "tokens", "nowhere"):
        admin.goto(f"{address}/{name}/")
        inspect(admin, name)
