import pytest
from playwright.sync_api import expect

from tests.browser.conftest import inspect, press, sign_in
from tests.chartsift.test_accounts import PASSWORD, code_for, next_code
from tests.installation import STUDY
from tests.provider import running_provider

pytestmark = pytest.mark.browser


def test_an_invitation_a_required_second_step_and_single_sign_on(installation, new_page):
    with running_provider() as provider:
        provider.claims = {"sub": "1", "preferred_username": "ann"}
        installation.env |= provider.env | {"CHARTSIFT_REQUIRE_TOTP": "1"}
        installation.run("study", "apply", installation.write("study.toml", STUDY))
        added = installation.run("user", "add", "ann", "--study", "trial", "--role", "abstractor")
        address, page = installation.serve(), new_page()
        page.goto(address + added.split(":8000")[1].strip())
        for field in page.locator("input[type=password]").all():
            field.fill(PASSWORD)
        press(page, "Save and sign in")

        secret = page.locator("#secret").inner_text()
        inspect(page, "two-step")
        page.get_by_label("Authenticator code", exact=True).fill(code_for(secret))
        press(page, "Turn it on")
        recovery = page.locator("pre.card").inner_text().split()
        inspect(page, "recovery-codes")
        press(page, "Sign out")

        sign_in(page, address, "ann", PASSWORD)
        page.get_by_label("Code").fill(recovery[0])
        inspect(page, "enter-code")
        press(page, "Sign in")
        press(page, "ann")
        expect(page.get_by_text("9 recovery codes left")).to_be_visible()
        expect(page.get_by_text("Turn it off")).to_have_count(0)
        inspect(page, "account")
        press(page, "Sign out")

        page.goto(f"{address}/studies/trial/")
        inspect(page, "single-sign-on")
        press(page, "Use single sign-on")
        page.get_by_label("Code").fill(next_code(secret))
        press(page, "Sign in")
        expect(page).to_have_url(f"{address}/studies/trial/")
