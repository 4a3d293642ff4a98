import pytest
from playwright.sync_api import expect

from examples.cohorts.make_data import make
from tests.analysis.test_phenotypes import EXAMPLE
from tests.browser.conftest import inspect, join, press, signed_in_admin
from tests.browser.test_validating import key
from tests.cast import from_csv

pytestmark = pytest.mark.browser


def label(page, category):
    page.wait_for_selector("#surface[data-ready]")
    page.keyboard.press("f")
    page.keyboard.type("aneurysm")
    key(page, "Enter")
    expect(page.locator("#text mark").first).to_have_text("aneurysm")
    page.keyboard.press(category)
    inspect(page, "label")
    key(page, "s")
    key(page, "g")


def run(page, button, said):
    press(page, button)
    expect(page.locator("#jobs")).to_contain_text(said, timeout=60_000)


def test_from_candidates_to_exported_controls(installation, new_page):
    make(installation.folder)
    installation.run("study", "apply", str(EXAMPLE / "study.toml"))
    for content in ("roster", "notes", "codes"):
        installation.run("import", content, "cohorts", f"{content}.csv")
    installation.run("import", "labels", "cohorts", "aneurysm-labels.csv", "--outcome", "aneurysm")
    admin, ann = new_page(), new_page()
    address = signed_in_admin(installation, admin, "cohorts")
    admin.get_by_role("link", name="Find a cohort").last.click()
    press(admin, "Cohort settings")
    inspect(admin, "cohort-settings")
    admin.get_by_label("Controls for each case").fill("2")
    key(admin, "Enter")
    run(admin, "Find the candidates", "Candidates: ")
    admin.get_by_label("Patients to label").fill("1")
    press(admin, "Draw candidates to label")

    join(installation, ann, address, "cohorts", "ann", "abstractor")
    press(ann, "Read whole charts")
    label(ann, "1")
    admin.goto(f"{address}/studies/cohorts/outcomes/aneurysm/charts/")
    label(admin, "3")
    press(admin, "Adjudication")
    press(admin, "Decide the charts")
    expect(admin.locator("#status")).to_contain_text("ann: definite")
    label(admin, "2")

    admin.get_by_role("link", name="Cohort", exact=True).click()
    run(admin, "Fit a decision tree", "by decision tree")
    run(admin, "Fit the adaptive LASSO", "bootstrap AUC")
    run(admin, "Match controls", "from a pool of")
    expect(admin.get_by_text("Up to 2 for each case, without")).to_be_visible()
    inspect(admin, "cohort")
    press(admin, "P-")
    inspect(admin, "evidence")
    press(admin, "Exports")
    with admin.expect_download() as saving:
        admin.locator("[name=table][value=matches]").click()
    assert {row["is_case"] for row in from_csv(saving.value.path().read_bytes())} == {"0", "1"}
