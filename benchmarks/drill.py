#!/usr/bin/env python3
"""Run a trial from make_trial.py through the installed product, from outside.

Uses only the documented commands and API. Simulated abstractors answer from
key.json, over loopback, until the queue is done. Prints its figures as JSON and
exits 1 on a wrong outcome, a leak, a lost verdict, needless reads or a predictable order.
DATABASE_URL (name an empty database) and REDIS_URL pass through; with Redis, the
drill starts one worker.
"""

import argparse
import csv
import http.client
import json
import os
import random
import re
import resource
import shlex
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

Key = dict[str, list[tuple[int, str, bool]]]  # patient -> (extension, note date, is event)
NEXT = "/api/v1/studies/trial/outcomes/goc/next/"
UNBLINDING = re.compile(r'ARM_USUAL_CARE|ARM_PROMPTED|Jumpstart|"(?:score|arm)"\s*:')


class Product:
    """The command line and the server, on a data folder of their own."""

    def __init__(self, command: str, home: Path) -> None:
        self.command = shlex.split(command)
        self.home = home
        self.env = {**os.environ, "CHARTSIFT_HOME": str(home)}
        self.seconds: Counter[str] = Counter()
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def run(self, *args: object) -> str:
        started = time.perf_counter()
        words = [*self.command, *map(str, args)]
        done = subprocess.run(words, env=self.env, capture_output=True, text=True, check=False)
        self.seconds[str(args[0])] += time.perf_counter() - started
        if done.returncode:
            sys.exit(f"{done.stderr[-1500:]}\nfailed: {shlex.join(words)}")
        return done.stdout

    def outcomes(self) -> dict[str, tuple[str, str]]:
        path = self.home / "outcomes.csv"
        self.run("export", "trial", "outcomes", "--out", path)
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        path.unlink()
        return {row["patient_id"]: (row["status"], row["event_date"]) for row in rows}

    def start(self, name: str) -> None:
        """Start `serve` or `worker` in a process group of its own."""
        words = [*self.command, name, *(["--port", str(self.port)] if name == "serve" else [])]
        with (self.home / f"{name}.log").open("a") as log:
            self.running[name] = subprocess.Popen(
                words, env=self.env, stdout=log, stderr=log, start_new_session=True
            )

    def kill(self, name: str) -> None:
        process = self.running.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def close(self) -> None:
        for name in list(self.running):
            self.kill(name)


class Review:
    """What the simulated abstractors were served, and how long each reply took."""

    def __init__(self, product: Product, key: Key, kills: int, limit: float) -> None:
        self.product, self.key = product, key
        self.truth = {ext: (p, event) for p, found in key.items() for ext, _, event in found}
        self.served: dict[str, int] = {}
        self.answered: set[str] = set()
        self.latencies: list[float] = []
        self.faults: set[str] = set()
        self.kill_at = [40 * (n + 1) for n in range(kills)]
        self.deadline = time.monotonic() + limit
        self.lock = threading.Lock()

    def post(self, link: http.client.HTTPConnection, token: str, path: str, body: object) -> Any:
        """Send, and send again while the server is away, as a browser would."""
        headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}
        while time.monotonic() < self.deadline:
            started = time.perf_counter()
            try:
                link.request("POST", path, json.dumps(body).encode(), headers)
                response = link.getresponse()
                text = response.read().decode()
            except (OSError, http.client.HTTPException):
                link.close()
                time.sleep(0.1)
                continue
            if response.status not in (200, 201):
                self.deadline = 0
                raise RuntimeError(f"{path} answered {response.status}: {text[:200]}")
            if path != NEXT:
                self.latencies.append(time.perf_counter() - started)
            if UNBLINDING.search(text) or any(n in self.key for n in re.findall(r"\d{10}", text)):
                self.faults.add("a reply shows an arm, a masked term, a score or a patient id")
            return json.loads(text)
        raise TimeoutError("the review did not finish")

    def abstract(self, token: str) -> None:
        link = http.client.HTTPConnection("127.0.0.1", self.product.port, timeout=30)
        reply = self.post(link, token, NEXT, {})
        while reply["state"] != "done":
            if reply["state"] == "waiting":
                time.sleep(0.05)
                reply = self.post(link, token, NEXT, {})
                continue
            assignment = reply["assignment"]
            extensions = [int(n) for n in re.findall(r"ext (\d{7})", assignment["text"])]
            if len(extensions) != 1 or extensions[0] not in self.truth:
                self.deadline = 0
                raise RuntimeError(f"not one flagged passage in the window: {assignment['text']}")
            with self.lock:
                if assignment["id"] in self.answered:
                    self.faults.add("an acknowledged verdict was asked for again")
                self.served[assignment["id"]] = extensions[0]
                if self.kill_at and len(self.served) >= self.kill_at[0]:
                    self.kill_at.pop(0)
                    self.product.kill("serve")
                    self.product.start("serve")
            verdict = {"verdict": "yes" if self.truth[extensions[0]][1] else "no"}
            reply = self.post(
                link, token, f"/api/v1/assignments/{assignment['id']}/verdict/", verdict
            )
            self.answered.add(assignment["id"])

    def check_serving(self, arms: dict[str, str]) -> None:
        planted = Counter(ext for found in self.key.values() for ext, _, _ in found)
        if Counter(self.served.values()) - planted:
            self.faults.add("a passage was served twice")
        patients = [self.truth[ext][0] for ext in self.served.values()]
        if statistics.mean(a == b for a, b in pairwise(patients)) > 0.1:
            self.faults.add("one patient's passages come in a row")
        arrivals = list(dict.fromkeys(patients))
        for order in (list(self.key), sorted(self.key), sorted(self.key, key=arms.__getitem__)):
            rank = {patient: n for n, patient in enumerate(order)}
            trend = statistics.correlation(range(len(arrivals)), [rank[p] for p in arrivals])
            if abs(trend) > max(0.1, 4 / len(arrivals) ** 0.5):
                self.faults.add("patients come in roster, id or arm order")


def expected_outcomes(key: Key) -> dict[str, tuple[str, str]]:
    first = {p: min((d for _, d, event in found if event), default="") for p, found in key.items()}
    return {p: ("event" if day else "no_event", day) for p, day in first.items()}


def reference_reads(key: Key, earliest_first: bool, runs: int = 10) -> int:
    """Mean reads for the paper's shuffle, or for earliest-first with copies read once."""
    rng = random.Random(0)
    reads = 0
    for found in list(key.values()) * runs:
        order = rng.sample(found, len(found))
        if earliest_first:
            order.sort(key=lambda mention: mention[1])
        confirmed, seen = "9999", set()
        for extension, day, is_event in order:
            if day < confirmed and not (earliest_first and extension in seen):
                reads += 1
                seen.add(extension)
                confirmed = day if is_event else confirmed
    return reads // runs


def drill(args: argparse.Namespace, product: Product) -> dict[str, Any]:
    trial = args.trial.resolve()
    key: Key = json.loads((trial / "key.json").read_text(encoding="utf-8"))
    with (trial / "roster.csv").open(encoding="utf-8", newline="") as file:
        arms = {row["patient_id"]: row["arm"] for row in csv.DictReader(file)}
    study = product.home / "study.toml"
    order = 'order = "shuffled"\n' if args.shuffled else ""
    study.write_text((trial / "study.toml").read_text(encoding="utf-8") + order, encoding="utf-8")
    product.run("study", "apply", study)
    if os.environ.get("REDIS_URL"):
        product.start("worker")
    product.run("import", "roster", "trial", trial / "roster.csv")
    product.run("import", "notes", "trial", trial / "notes.csv")
    product.run("screen", "trial")
    product.run("open", "trial")
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
    add_user = ("--study", "trial", "--role", "abstractor", "--token")
    tokens = [
        product.run("user", "add", f"reader{n}", *add_user).split()[-1]
        for n in range(args.abstractors)
    ]
    review = Review(product, key, args.kills, args.limit)
    before = product.outcomes()
    if any(found and before[patient][0] != "incomplete" for patient, found in key.items()):
        review.faults.add("a patient with unread passages is not exported as incomplete")
    product.start("serve")
    with ThreadPoolExecutor(len(tokens)) as pool:
        readers = [pool.submit(review.abstract, token) for token in tokens]
    product.kill("serve")
    if errors := [error for reader in readers if (error := reader.exception())]:
        sys.exit(f"failed: {min(errors, key=lambda error: isinstance(error, TimeoutError))!r}")
    review.check_serving(arms)
    reads_shuffled = reference_reads(key, earliest_first=False)
    if len(review.served) > 1.25 * reads_shuffled:
        review.faults.add("reading goes on after a patient's first event")
    product.seconds["export"] = 0
    got, expected = product.outcomes(), expected_outcomes(key)
    if wrong := sum(got.get(p) != expected.get(p) for p in got.keys() | expected.keys()):
        review.faults.add(f"{wrong} of {len(expected)} outcomes are wrong")
    percentiles = statistics.quantiles(review.latencies, n=100)
    return {
        "seconds": {step: round(s, 2) for step, s in product.seconds.items()},
        "largest_process_mb": peak_mb,
        "verdict_ms": {
            "p50": round(percentiles[49] * 1e3, 1),
            "p95": round(percentiles[94] * 1e3, 1),
        },
        "flagged": sum(map(len, key.values())),
        "reads": len(review.served),
        "reads_shuffled": reads_shuffled,
        "reads_earliest_first_copies_once": reference_reads(key, earliest_first=True),
        "faults": sorted(review.faults),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", type=Path, help="a folder written by make_trial.py")
    parser.add_argument("--command", default="chartsift")
    parser.add_argument("--abstractors", type=int, default=3)
    parser.add_argument("--shuffled", action="store_true", help="the paper's plain shuffle")
    parser.add_argument("--kills", type=int, default=0, help="times to SIGKILL the server")
    parser.add_argument("--limit", type=float, default=1800, help="seconds for the review")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as home,
        closing(Product(args.command, Path(home))) as product,
    ):
        report = drill(args, product)
    print(json.dumps(report))
    sys.exit(bool(report["faults"]))
