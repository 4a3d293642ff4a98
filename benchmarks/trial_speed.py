#!/usr/bin/env python3
"""Time Chartsift on a trial from make_trial.py, beside its peers, in one run."""

import argparse
import csv
import http.client
import json
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from drill import NEXT, Product, Review
from file_speed import timed
from playwright.sync_api import Page, sync_playwright

from screening.text.passages import cut

PEERS = Path(__file__).parent / "peers"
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


def median_ms(work: Callable[[], object], times: int) -> float:
    taken = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        taken.append(time.perf_counter() - started)
    return statistics.median(taken) * 1000


def time_verdicts(product: Product, trial: Path, token: str) -> float:
    review = Review(product, json.loads((trial / "key.json").read_text()), kills=0, limit=600)
    link = http.client.HTTPConnection("127.0.0.1", product.port)
    assignment = review.post(link, token, NEXT, {})["assignment"]
    for _ in range(WARM_UP + VERDICTS):
        is_event = review.truth[int(re.findall(r"ext (\d{7})", assignment["text"])[0])][1]
        path = f"/api/v1/assignments/{assignment['id']}/verdict/"
        reply = review.post(link, token, path, {"verdict": "yes" if is_event else "no"})
        assignment = reply["assignment"]
    return statistics.median(review.latencies[WARM_UP:]) * 1000


def time_pages(page: Page, address: str, password_path: str) -> dict[str, float]:
    page.goto(address + password_path)
    for field in page.locator("input[type=password]").all():
        field.fill(PASSWORD)
    page.get_by_role("button", name="Save").click()
    outcome = "outcomes/goc/"
    pages = {"checklist": "", "dashboard": outcome + "dashboard/", "counts": outcome + "open/"}
    figures = {}
    for name, path in pages.items():
        url = f"{address}/studies/trial/{path}"
        assert page.request.get(url, max_redirects=0).ok
        figures[f"{name}_page_ms"] = median_ms(lambda url=url: page.request.get(url), 7)
    page.goto(f"{address}/studies/trial/{outcome}terms/")
    page.wait_for_selector("#found mark")
    form = {"terms": "pain WITHIN 3 (chest OR back)\nantibiot*"}
    form["csrfmiddlewaretoken"] = page.locator("[name=csrfmiddlewaretoken]").first.input_value()

    def try_terms() -> None:
        assert (
            "<mark>" in page.request.post(page.url, form=form, headers={"HX-Request": "1"}).text()
        )

    figures["workbench_ms"] = median_ms(try_terms, 5)
    page.goto(f"{address}/studies/trial/{outcome}review/")
    page.wait_for_selector("#passage mark")
    keys = []
    for _ in range(30):
        page.wait_for_timeout(250)
        page.evaluate(TIME_A_KEY)
        page.keyboard.press("n")
        keys.append(page.evaluate("window.timed"))
    return figures | {"key_to_passage_ms": statistics.median(keys)}


def time_chartsift(product: Product, trial: Path) -> dict[str, float]:
    product.run("study", "apply", trial / "study.toml")
    for content in ("roster", "notes"):
        product.run("import", content, "trial", trial / f"{content}.csv")
    product.run("screen", "trial")
    product.run("open", "trial")
    figures = {f"{step}_s": product.seconds[step] for step in ("import", "screen", "open")}
    with (trial / "notes.csv").open(encoding="utf-8", newline="") as file:
        words = sum(len(note["text"].split()) for note in csv.DictReader(file))
    figures["words_per_second"] = words / sum(figures.values())
    figures["largest_process_mb"] = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    added = product.run("user", "add", "reader", "--study", "trial", "--role", "admin", "--token")
    product.start("serve")
    time.sleep(4)  # lets the worker finish starting
    figures["verdict_ms"] = time_verdicts(product, trial, added.split()[-1])
    figures["export_s"] = median_ms(product.outcomes, 3) / 1000
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        link = re.findall(r"/password/\S+", added)[0]
        return figures | time_pages(page, f"http://127.0.0.1:{product.port}", link)


def planted_events(trial: Path) -> set[str]:
    key = json.loads((trial / "key.json").read_text())
    return {str(ext) for found in key.values() for ext, _, is_event in found if is_event}


def import_labels(product: Product, trial: Path, notes: int) -> None:
    """Of the first notes: each passage with a planted sentence, and two others."""
    events = planted_events(trial)
    labels, rng = product.home / "labels.csv", random.Random(0)
    with (trial / "notes.csv").open(encoding="utf-8", newline="") as file, labels.open("w") as out:
        print("note_id,start,end,label", file=out)
        for note in islice(csv.DictReader(file), notes):
            spans = cut(note["text"])
            others = rng.choices(spans, k=2)
            for start, end in spans:
                planted = set(re.findall(r"ext\s+(\d{7})", note["text"][start:end]))
                if planted or (start, end) in others:
                    print(
                        note["note_id"], start, end, int(bool(planted & events)), sep=",", file=out
                    )
    product.run("import", "labels", "trial", labels)


def time_linear(product: Product, trial: Path) -> dict[str, float]:
    import_labels(product, trial, notes=4000)
    train, _ = timed(product, "train", "trial")
    screen, megabytes = timed(product, "screen", "trial")
    return {"linear_train_s": train, "linear_screen_s": screen, "linear_screen_mb": megabytes}


def time_validation(product: Product, trial: Path) -> dict[str, float]:
    """Of 160 patients, whose planted events stand in for reading their charts whole."""
    product.run("sample", "trial", "--purpose", "validation", "--size", 160, "--seed", 1)
    product.run("export", "trial", "samples", "--out", out := product.home / "sampled.csv")
    sampled = {row["patient_id"] for row in csv.DictReader(out.open(encoding="utf-8-sig"))}
    events, labels = planted_events(trial), product.home / "gold.csv"
    with (trial / "notes.csv").open(encoding="utf-8", newline="") as file, labels.open("w") as to:
        print("note_id,start,end,label", file=to)
        for note in (each for each in csv.DictReader(file) if each["patient_id"] in sampled):
            found = [m for m in re.finditer(r"ext\s+(\d{7})", note["text"]) if m[1] in events]
            print(note["note_id"], "", "", int(bool(found)), sep=",", file=to)
            for each in found:
                print(note["note_id"], *each.span(), 1, sep=",", file=to)
    product.run("import", "labels", "trial", labels)
    product.run("open", "trial")
    report = product.home / "report.html"
    figures = {
        "validate_s": timed(product, "validate", "trial")[0],
        "report_s": timed(product, "report", "trial", "--out", report)[0],
        "power_s": timed(product, "power", "--n1", 1256, "--n2", 1256, "--p1", 0.335)[0],
    }
    assert "ROC" in report.read_text()
    return figures


def peer(python: str, script: str, trial: Path) -> Any:
    done = subprocess.run([python, PEERS / script, trial], check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", type=Path)
    parser.add_argument("--medspacy", metavar="PYTHON", help="a Python with medspacy==1.3.1")
    parser.add_argument("--label-studio", metavar="PYTHON", help="one with label-studio==1.23.2")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as home,
        closing(Product(f"{sys.executable} -m chartsift", Path(home))) as product,
    ):
        found = time_chartsift(product, args.trial.resolve())
        product.kill("serve")  # or its worker would take the jobs, and their memory
        found |= time_linear(product, args.trial.resolve())
        found |= time_validation(product, args.trial.resolve())
    if args.medspacy:
        theirs = peer(args.medspacy, "medspacy_speed.py", args.trial)["words_per_second"]
        found["medspacy_words_per_second"] = theirs
        found["times_medspacy"] = found["words_per_second"] / theirs
    if args.label_studio:
        theirs = peer(args.label_studio, "label_studio_speed.py", args.trial)
        found["label_studio_verdict_ms"] = theirs["verdict_ms"]["p50"]
        found["label_studio_export_s"] = theirs["export_seconds"]
        found["verdict_times_label_studio"] = theirs["verdict_ms"]["p50"] / found["verdict_ms"]
        found["export_times_label_studio"] = theirs["export_seconds"] / found["export_s"]
    print(json.dumps({name: round(value, 2) for name, value in found.items()}, indent=1))
