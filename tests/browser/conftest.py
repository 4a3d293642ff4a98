import os
import shutil
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=15_000)
CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")


# For one module at a time: while Playwright's event loop runs, Django refuses database calls.
@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no Chromium on the PATH or in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def new_page(browser):
    """Each page is another person's browser. None may hit a script error or call another host."""
    contexts, faults = [], []

    def opened():
        contexts.append(browser.new_context(viewport={"width": 1280, "height": 720}))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []


def inspect(page, name):
    """No serious accessibility fault, and no sideways scrolling on a laptop or a tablet."""
    violations = Axe().run(page).response["violations"]
    serious = [each for each in violations if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []
    for suffix, width, height in (("-tablet", 768, 1024), ("", 1280, 720)):
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("CHARTSIFT_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}{suffix}.png", full_page=True)


def press(page, words):
    page.get_by_role("button", name=words).or_(page.get_by_role("link", name=words)).first.click()
    page.wait_for_load_state()  # its scripts, too


def sign_in(page, address, name, password):
    page.goto(address)
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(password)
    press(page, "Sign in")


def join(installation, page, address, slug, name, role):
    added = installation.run("user", "add", name, "--study", slug, "--role", role)
    page.goto(address + added.split(":8000")[1].strip())
    for field in page.locator("input[type=password]").all():
        field.fill("a long enough phrase")
    press(page, "Save and sign in")
    page.goto(f"{address}/studies/{slug}/")


def signed_in_admin(installation, page, slug):
    """Starts the server, and returns its address."""
    join(installation, page, address := installation.serve(), slug, "admin", "admin")
    return address


def ready(page):
    """A page that is loaded for each answer takes none in its first moment."""
    page.wait_for_selector(".answers:not([inert])")


def showing(page):
    """The id of the assignment on screen, once there is one."""
    return page.wait_for_selector("#surface[data-assignment*='-']").get_attribute("data-assignment")


def read(page):
    """Any sooner, an answer is taken to be meant for the passage before."""
    held = showing(page)
    page.wait_for_timeout(320)
    return held


def answer(page, key):
    before = read(page)
    page.keyboard.press(key)
    expect(page.locator("#surface")).not_to_have_attribute("data-assignment", before)
