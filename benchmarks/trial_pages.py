"""Timing the pages and the API of a running server, on a trial from make_trial.py."""

import http.client
import json
import re
import shutil
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

from drill import NEXT, Product, Review
from playwright.sync_api import Page, sync_playwright
from trial_commands import Figures

PASSWORD = "for the benchmark alone"
VERDICTS, WARM_UP = 300, 20
# From the key going down to the frame after the one that draws the next passage.
TIME_A_KEY = """() => { window.timed = new Promise((done) => {
  addEventListener("keydown", (key) => new MutationObserver((_, observer) => {
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - key.timeStamp)));
  }).observe(document.getElementById("passage"), { childList: true }),
  { once: true, capture: true });
}); }"""
OUTCOME = "outcomes/goc/"
STUDY_PAGES = ["", "data/", "team/", "exports/", "settings/", "log/", "closing/", "measures/"]
OUTCOME_PAGES = [
    *("", "terms/", "train/", "samples/", "validation/", "validation/mistakes/", "planner/"),
    *("open/", "review/", "practice/", "dashboard/", "unsure/", "agreement/"),
    "result/",
]
OTHER_PAGES = [
    "outcomes/measure/audit/",
    "outcomes/cohort/cohort/",
    "outcomes/cohort/cohort/settings/",
]
COUNTED = ("open/", "planner/")
STUDY_CALLS = ["", "imports/", "jobs/", "exports/outcomes.csv"]
OUTCOME_CALLS = ["open/", "progress/", "samples/", "validation/", "report/", "recent/", "codebook/"]


def median_ms(work: Callable[[], object], times: int) -> float:
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        taken.append(time.perf_counter() - started)
    return statistics.median(taken) * 1000


def add_user(product: Product, name: str, role: str) -> tuple[str, str]:
    """Their token, and the path at which they choose a password."""
    added = product.run("user", "add", name, "--study", "trial", "--role", role, "--token")
    return added.split()[-1], re.findall(r"/password/\S+", added)[0]


def review_of(product: Product, trial: Path) -> Review:
    return Review(product, json.loads((trial / "key.json").read_text()), kills=0, limit=7200)


class Reader:
    """Each step gives one verdict, from the trial's key. One in 500 is unsure."""

    def __init__(self, review: Review, token: str) -> None:
        link = http.client.HTTPConnection("127.0.0.1", review.product.port)
        self._truth, self._post = review.truth, partial(review.post, link, token)
        self._held, self._given = self._post(NEXT, {})["assignment"], count(1)

    def __iter__(self) -> "Reader":
        return self

    def __next__(self) -> None:
        is_event = self._truth[int(re.findall(r"ext (\d{7})", self._held["text"])[0])][1]
        verdict = ("yes" if is_event else "no") if next(self._given) % 500 else "unsure"
        reply = self._post(f"/api/v1/assignments/{self._held['id']}/verdict/", {"verdict": verdict})
        assert reply["stored"]
        self._held = reply["assignment"]


def time_verdicts(review: Review, token: str) -> float:
    list(islice(Reader(review, token), WARM_UP + VERDICTS))
    return statistics.median(review.latencies[-VERDICTS:]) * 1000


def read_most(review: Review, tokens: list[str]) -> None:
    """Each reader gives two verdicts for every three patients."""
    readers = zip(*(Reader(review, token) for token in tokens), strict=True)
    list(islice(readers, len(review.key) * 2 // 3))


def read_the_measure(review: Review, token: str) -> None:
    """To its end, since an audit follows the review. Every other verdict is a yes."""
    post = partial(review.post, http.client.HTTPConnection("127.0.0.1", review.product.port), token)
    turn, answers = post(NEXT.replace(OUTCOME, "outcomes/measure/"), {}), cycle(["yes", "no"])
    while held := turn["assignment"]:
        body = {"verdict": next(answers), "fields": {"event_date": held["note_date"]}}
        turn = post(f"/api/v1/assignments/{held['id']}/verdict/", body)


def _loaded(page: Page, url: str, **more: Any) -> str:
    reply = page.request.fetch(url, max_redirects=0, timeout=300_000, **more)
    assert reply.ok, url
    return reply.text()


def _time_loading(page: Page, label: str, base: str, paths: list[str]) -> Figures:
    """The first request is apart, as it may load a library or start a count."""
    figures = {}
    for path in paths:
        load, name = partial(_loaded, page, base + path), path.replace(OUTCOME, "outcome/") or "/"
        started = time.perf_counter()
        figures[f"{label}: {name}, first, ms"] = median_ms(load, 1)
        if path.endswith(COUNTED) and label == "page":
            while 'hx-trigger="every 1s"' in load():
                time.sleep(0.5)
            figures[f"{label}: {name}, until counted, s"] = time.perf_counter() - started
        figures[f"{label}: {name}, ms"] = median_ms(load, 3)
    return figures


def _time_terms(page: Page, study: str) -> float:
    page.goto(f"{study}{OUTCOME}terms/")
    page.wait_for_selector("#found mark")
    form = {"terms": "pain WITHIN 3 (chest OR back)\nantibiot*"}
    form["csrfmiddlewaretoken"] = page.locator("[name=csrfmiddlewaretoken]").first.input_value()
    ask = partial(_loaded, page, page.url, method="POST", form=form, headers={"HX-Request": "1"})
    assert "<mark>" in ask()
    return median_ms(ask, 5)


def _time_keys(page: Page, study: str) -> float:
    page.goto(f"{study}{OUTCOME}review/")
    page.wait_for_selector("#passage mark")
    keys = []
    for _ in range(30):
        page.wait_for_timeout(350)
        page.evaluate(TIME_A_KEY)
        page.keyboard.press("n")
        keys.append(page.evaluate("window.timed"))
    return statistics.median(keys)


def time_pages(product: Product) -> Figures:
    address = f"http://127.0.0.1:{product.port}"
    study, api = f"{address}/studies/trial/", f"{address}/api/v1/studies/trial/"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address + add_user(product, "admin", "admin")[1])
        for field in page.locator("input[type=password]").all():
            field.fill(PASSWORD)
        page.get_by_role("button", name="Save").click()
        paths = STUDY_PAGES + [OUTCOME + p for p in OUTCOME_PAGES] + OTHER_PAGES
        return {
            **_time_loading(page, "page", study, paths),
            **_time_loading(page, "API", api, STUDY_CALLS + [OUTCOME + p for p in OUTCOME_CALLS]),
            "page: trying terms, ms": _time_terms(page, study),
            "page: key press to passage, ms": _time_keys(page, study),
        }
