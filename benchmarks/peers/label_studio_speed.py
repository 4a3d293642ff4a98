#!/usr/bin/env python3
"""Time Label Studio on the flagged passages of a trial from make_trial.py.

Run with the Python of an environment that has label-studio==1.23.2. Starts it on
loopback with SQLite, a temporary data folder and no outward traffic. A verdict is
the labelling page's two requests: submit the annotation, then fetch the next task.
The export is every task as CSV. Prints its figures as JSON.
"""

import argparse
import csv
import http.client
import json
import os
import secrets
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

WARM_UP = 20
SETTINGS = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "FEATURE_FLAGS_OFFLINE": "true",
    "DEBUG": "false",
    "LOG_LEVEL": "ERROR",
}
# What Label Studio has no setting for.
LAUNCH = """\
import logging, redis, socketserver
logging.disable(logging.WARNING)  # a line per request
redis.Redis.ping = None  # a start-up probe of localhost:6379; this edition uses no Redis
socketserver.StreamRequestHandler.disable_nagle_algorithm = True  # stalls on a keep-alive link
from label_studio.server import main
main()
"""
FORM = """\
<View>
  <Text name="passage" value="$text"/>
  <Choices name="verdict" toName="passage"><Choice value="yes"/><Choice value="no"/></Choices>
</View>
"""


class Api:
    """One annotator's keep-alive connection."""

    def __init__(self, port: int, token: str) -> None:
        self.link = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        self.headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}

    def send(self, method: str, path: str, body: bytes | None = None) -> str:
        self.link.request(method, path, body, self.headers)
        response = self.link.getresponse()
        text = response.read().decode()
        if response.status not in (200, 201):
            raise RuntimeError(f"{path} answered {response.status}: {text[:200]}")
        return text

    def post(self, path: str, body: object) -> Any:
        return json.loads(self.send("POST", path, json.dumps(body).encode()))

    def connect(self, server: subprocess.Popen[bytes], log: Path) -> None:
        deadline = time.monotonic() + 300
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(ConnectionRefusedError):
                return self.link.connect()
            time.sleep(0.2)
        sys.exit(f"{log.read_text(errors='replace')[-1500:]}\nfailed: Label Studio did not start")

    def close(self) -> None:
        self.link.close()


@contextmanager
def label_studio(home: Path) -> Iterator[Api]:
    """Serve from a process group of its own, inheriting none of the caller's settings."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token, log = secrets.token_hex(20), home / "server.log"
    account = {
        "USERNAME": "reader@example.org",
        "PASSWORD": secrets.token_hex(),
        "USER_TOKEN": token,
    }
    env = {"PATH": os.defpath, "HOME": str(home), "BASE_DATA_DIR": str(home), **SETTINGS, **account}
    options = ["--internal-host", "127.0.0.1", "--port", str(port), "--enable-legacy-api-token"]
    words = [sys.executable, "-c", LAUNCH, "start", "--no-browser", *options]
    with log.open("w") as out:
        server = subprocess.Popen(
            words, cwd=home, env=env, stdout=out, stderr=out, start_new_session=True
        )
    try:
        with closing(Api(port, token)) as api:
            api.connect(server, log)
            yield api
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def flagged_passages(trial: Path) -> list[dict[str, str]]:
    study = tomllib.loads((trial / "study.toml").read_text(encoding="utf-8"))
    terms = [term.lower() for outcome in study["outcomes"] for term in outcome["terms"]]
    with (trial / "notes.csv").open(encoding="utf-8", newline="") as file:
        return [
            {**note, "text": passage}
            for note in csv.DictReader(file)
            for passage in note["text"].split("\n\n")
            if any(term in passage.lower() for term in terms)
        ]


def time_verdicts(api: Api, project: int, count: int) -> list[float]:
    next_task = f"/api/dm/actions/?id=next_task&project={project}"
    task = api.post(next_task, {})
    latencies = []
    for number in range(count):
        value = {"choices": ["yes" if number % 2 else "no"]}
        result = {"from_name": "verdict", "to_name": "passage", "type": "choices", "value": value}
        annotation = {"result": [result], "lead_time": 5, "unique_id": task["unique_lock_id"]}
        started = time.perf_counter()
        api.post(f"/api/tasks/{task['id']}/annotations/?project={project}", annotation)
        task = api.post(next_task, {})
        latencies.append(time.perf_counter() - started)
    return latencies


def measure(api: Api, passages: list[dict[str, str]], verdicts: int) -> dict[str, Any]:
    options = {"title": "Trial", "label_config": FORM, "sampling": "Uniform sampling"}
    project = api.post("/api/projects/", options)["id"]
    tasks = api.post(f"/api/projects/{project}/import", passages)["task_count"]
    time_verdicts(api, project, WARM_UP)
    percentiles = statistics.quantiles(time_verdicts(api, project, verdicts), n=100)
    export = f"/api/projects/{project}/export?exportType=CSV&download_all_tasks="
    api.send("GET", export + "false")  # the answered tasks alone, to warm the exporter
    started = time.perf_counter()
    table = api.send("GET", export + "true")
    export_seconds = time.perf_counter() - started
    answers = [row["verdict"] for row in csv.DictReader(table.splitlines(keepends=True))]
    if len(answers) != len(passages) or sum(map(bool, answers)) != WARM_UP + verdicts:
        sys.exit("failed: the export does not hold every task and every verdict")
    return {
        "tasks": tasks,
        "verdict_ms": {
            "p50": round(percentiles[49] * 1e3, 1),
            "p95": round(percentiles[94] * 1e3, 1),
        },
        "export_seconds": round(export_seconds, 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", type=Path, help="a folder written by make_trial.py")
    parser.add_argument("--verdicts", type=int, default=200)
    args = parser.parse_args()
    passages = flagged_passages(args.trial)
    if not 2 <= args.verdicts < len(passages) - WARM_UP:
        parser.error(f"--verdicts must be from 2 to {len(passages) - WARM_UP - 1} for this trial")
    for stop in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that the server is stopped too
        signal.signal(stop, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as home, label_studio(Path(home)) as api:
        report = measure(api, passages, args.verdicts)
    print(json.dumps(report))
