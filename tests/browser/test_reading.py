"""The review page, on the demo study."""

import re
import sqlite3
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import answer, inspect, press, read, showing, sign_in
from tests.cast import as_csv
from tests.installation import Installation, eventually

pytestmark = pytest.mark.browser

LONG_TEXT = (
    "A tight repair\n"
    + "was made. The rest of this line is wrapped where the system ends it, and\n" * 12
    + "hospice"
)
LONG_PASSAGE = {
    "state": "assigned",
    "stored": True,
    "assignment": {
        "id": "a-b",
        "text": LONG_TEXT,
        "highlights": [[len(LONG_TEXT) - 7, len(LONG_TEXT)]],
        "protocol_version": 1,
    },
}


class Demo(Installation):
    def sign_in(self, page, role):
        sign_in(page, self.address, role, self.printed(rf"  {role} +(\w+)\n"))

    def value(self, query):
        with closing(
            sqlite3.connect(self.folder / "home/chartsift-demo/chartsift.sqlite3")
        ) as database:
            return database.execute(query).fetchone()[0]

    def verdicts(self):
        return self.value("SELECT count(*) FROM abstraction_verdict")

    def seconds(self):
        return self.value("SELECT sum(seconds) FROM abstraction_timeentry")


@pytest.fixture(scope="module")
def demo(tmp_path_factory, browser):
    made = Demo(tmp_path_factory.mktemp("demo"))
    try:
        made.address = made.serve("demo")
        yield made
    finally:
        made.kill()


@pytest.fixture
def page(demo, new_page):
    page = new_page()
    demo.sign_in(page, "abstractor")
    press(page, "Start reading")
    showing(page)
    return page


def test_the_demo_is_marked_and_kept_apart_from_real_studies(demo, new_page):
    page = new_page()
    demo.sign_in(page, "coordinator")
    press(page, "Dashboard")
    expect(page.locator("header")).to_contain_text("Simulated data")
    expect(page.locator(".figures")).to_contain_text(re.compile(r"About \d+ passages at \d+ s"))
    inspect(page, "dashboard")
    assert [path.name for path in (demo.folder / "home").iterdir()] == ["chartsift-demo"]


def test_each_panel_opens_and_closes_on_its_key(page):
    answer(page, "n")
    inspect(page, "review")
    for key, name in (("s", "note"), ("b", "codebook"), ("h", "recent")):
        page.keyboard.press(key)
        expect(page.locator(f"dialog#{name}")).to_be_visible()
        inspect(page, f"review-{name}")
        page.keyboard.press(key)
        expect(page.locator(f"dialog#{name}")).to_be_hidden()
    stored = page.evaluate("Object.values({...localStorage, ...sessionStorage})")
    assert stored == [page.evaluate("location.pathname")]  # htmx notes the page's address


def test_only_a_plain_press_of_an_answer_key_gives_a_verdict(demo, page):
    before, assignment = demo.verdicts(), showing(page)
    for keys in ("Control+a", "Control+y", "Alt+n", "Meta+u"):
        page.keyboard.press(keys)
    page.keyboard.type("cyes, no, unsure\nb")
    page.keyboard.type("yb")
    page.keyboard.press("p")
    expect(page.locator("#passage")).to_contain_text("Paused")
    page.keyboard.type("yp")
    assert (showing(page), demo.verdicts()) == (assignment, before)
    expect(page.locator("#comment")).to_have_value("yes, no, unsure")

    for _ in range(6):  # a held key
        page.keyboard.down("n")
        page.wait_for_timeout(120)
    page.keyboard.up("n")
    expect(page.locator("#surface")).not_to_have_attribute("data-assignment", assignment)
    assignment = read(page)
    page.get_by_role("button", name="Yes").click()
    expect(page.locator("#surface")).not_to_have_attribute("data-assignment", assignment)
    read(page)
    page.mouse.down(click_count=2)  # the second half of a slow double click
    page.mouse.up(click_count=2)
    page.keyboard.press("Space")
    page.wait_for_timeout(300)
    assert demo.verdicts() == before + 2


def test_a_key_pressed_as_the_next_passage_appears_does_not_answer_it(demo, page):
    before, assignment, waiting = demo.verdicts(), showing(page), []
    page.route("**/verdict/", lambda route: waiting.append(route), times=1)
    page.keyboard.press("y")
    expect(page.locator("#status")).to_have_text("Saving…")
    page.evaluate("performance.now = () => 1e6")  # no time passes from here
    waiting[0].continue_()
    expect(page.locator("#surface")).not_to_have_attribute("data-assignment", assignment)
    page.keyboard.type("yn", delay=150)
    assert demo.verdicts() == before + 1
    expect(page.locator("#status")).to_contain_text("too soon")


def test_a_decision_is_not_taken_in_the_first_moment_of_its_page(demo, new_page):
    demo.sign_in(page := new_page(), "coordinator")
    page.add_init_script("window.later = []; window.setTimeout = (call) => later.push(call)")
    page.goto(page.get_by_role("link", name="Adjudication").first.evaluate("link => link.href"))
    page.goto(page.get_by_role("link", name="Start resolving").evaluate("link => link.href"))
    page.evaluate("addEventListener('submit', (e) => (e.preventDefault(), window.sent = true))")
    page.keyboard.press("n")
    box = page.locator("[data-key=n]").bounding_box()
    page.mouse.click(box["x"] + 9, box["y"] + 9)
    assert not page.evaluate("window.sent")
    page.evaluate("later.forEach((call) => call())")
    page.keyboard.press("n")
    assert page.evaluate("window.sent")


def test_undo_and_history_bring_a_passage_back_with_its_comment(page):
    texts = []
    for comment in ("first", "second", "third"):
        texts.append(page.locator("#passage").text_content())
        page.keyboard.type(f"c{comment}\n")
        answer(page, "n")
    page.get_by_role("button", name="Undo").dblclick(delay=100)
    expect(page.locator("#passage")).to_have_text(texts[2])
    expect(page.locator("#undo")).not_to_be_focused()
    expect(page.locator("#comment")).to_have_value("third")
    page.keyboard.press("h")
    page.get_by_role("button", name="Correct").nth(1).click()
    expect(page.locator("#passage")).to_have_text(texts[0])


@pytest.mark.parametrize("reaches_the_server", [False, True])
def test_a_lost_connection_is_shown_and_loses_nothing(demo, page, reaches_the_server):
    def lose(route):
        if reaches_the_server:
            route.fetch()
        route.abort()

    before, assignment = demo.verdicts(), showing(page)
    page.route("**/verdict/", lose)
    page.keyboard.press("n")
    expect(page.locator("#status")).to_contain_text("Connection lost")
    page.keyboard.press("y")
    page.unroute_all(behavior="wait")
    expect(page.locator("#status")).to_have_text("Saved: no.")
    assert (showing(page) != assignment, demo.verdicts()) == (True, before + 1)


def test_a_full_disk_is_named_and_the_answer_is_kept(page):
    page.route("**/verdict/", lambda route: route.fulfill(status=507))
    page.keyboard.press("n")
    expect(page.locator("#status")).to_contain_text("disk is full")
    page.unroute_all(behavior="wait")
    expect(page.locator("#status")).to_have_text("Saved: no.")


def test_an_answer_waits_for_a_new_sign_in(demo, page):
    page.context.clear_cookies()
    page.keyboard.press("n")
    expect(page.locator("#status")).to_contain_text("signed out")
    expect(page.locator("#passage")).to_be_hidden()
    demo.sign_in(page.context.new_page(), "abstractor")
    expect(page.locator("#status")).to_have_text("Saved: no.")
    expect(page.locator("#passage")).to_be_visible()


def test_time_survives_a_reload_and_stops_while_paused(demo, page):
    before, started = demo.seconds(), time.monotonic()
    page.wait_for_timeout(2000)
    page.reload()
    showing(page)
    page.wait_for_timeout(1000)
    page.keyboard.press("p")
    until_paused = time.monotonic() - started
    page.wait_for_timeout(2500)
    page.goto(demo.address)
    eventually(lambda: demo.seconds() - before > 2.9)
    assert demo.seconds() - before < until_paused + 1


def test_the_clock_stops_when_the_person_is_idle_or_the_page_is_hidden(page):
    def reported_after(seconds):
        page.clock.run_for(seconds * 1000)
        page.wait_for_timeout(300)  # for the periodic reports to go out
        with page.expect_request("**/time/") as sent:
            page.evaluate("dispatchEvent(new Event('pagehide'))")
        return sent.value.post_data_json["seconds"]

    page.clock.install()
    page.reload()
    showing(page)
    assert reported_after(300) == pytest.approx(120, abs=5)
    page.mouse.move(9, 9)
    assert reported_after(30) == pytest.approx(150, abs=5)
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true})")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    assert reported_after(60) == pytest.approx(150, abs=5)


def test_awkward_text_is_drawn_as_text_with_the_right_highlights(demo, new_page):
    demo.env["CHARTSIFT_HOME"] += "/chartsift-demo"
    study = 'slug = "odd"\n[[outcomes]]\nkey = "k"\nterms = ["hospice care"]'
    first = "😀İ <img src=x> " + "word " * 10 + "hospice\r\ncare.\r\n"
    text = first + "More hospice care here. " * 1100
    demo.run("study", "apply", demo.write("odd.toml", study))
    notes = as_csv([["patient_id", "note_date", "text"], ["p", "2021-01-01", text]])
    demo.run("import", "notes", "odd", demo.write("odd.csv", notes))
    demo.run("screen", "odd")
    demo.run("open", "odd")
    page = new_page()
    demo.sign_in(page, "admin")
    page.goto(f"{demo.address}/studies/odd/outcomes/k/review/")
    showing(page)
    page.keyboard.press("s")
    expect(page.locator("#note-text")).to_contain_text("😀İ <img src=x>")
    marks = page.locator("#note-text mark").all_text_contents()
    assert (len(marks), {" ".join(mark.split()) for mark in marks}) == (1101, {"hospice care"})

    page.keyboard.press("s")
    page.set_viewport_size({"width": 700, "height": 500})
    page.route("**/verdict/", lambda route: route.fulfill(json=LONG_PASSAGE))
    page.keyboard.press("n")
    expect(page.locator("#passage")).to_contain_text("A tight repair was made.")
    expect(page.locator("#passage mark")).to_be_in_viewport(ratio=1)
    assert "repair was" in page.locator("#passage").inner_text()
