"""The installed command, run as real processes on a data folder of its own."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import requests

from tests.cast import as_csv, day, from_csv

STUDY = """
slug = "trial"
name = "Trial"
data_through = 2022-01-01
mask_terms = ["Jumpstart"]

[[outcomes]]
key = "goc"
name = "Goals"
codebook = "Say **yes** to a talk."
terms = ["hospice"]
window = [0, 30]
"""
OUTCOME = "studies/trial/outcomes/goc/"
HEADER = ["patient_id", "note_date", "text"]


def eventually(check, seconds=40):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


class Installation:
    def __init__(self, folder, **env):
        self.folder, self.running = folder, []
        inherited = {k: v for k, v in os.environ.items() if k not in ("DATABASE_URL", "REDIS_URL")}
        self.env = inherited | {"CHARTSIFT_HOME": str(folder / "home")} | env

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8", newline="")
        return name

    def run(self, *words, ok=True, **options):
        done = subprocess.run(
            [sys.executable, "-m", "chartsift", *words],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            **options,
        )
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout if ok else done.stderr

    def start(self, *words):
        self.log = self.folder / f"process-{len(list(self.folder.glob('process-*')))}.log"
        with self.log.open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "chartsift", *words],
                cwd=self.folder,
                env=self.env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.running.append(process)
        return process

    def printed(self, pattern):
        return eventually(lambda: re.search(pattern, self.log.read_text()))[1]

    def serve(self, command="serve", port=0):
        self.start(command, "--port", str(port))
        self.address = self.printed(r"running at (\S+)/ ")
        return self.address

    def set_up(self, patients, study=STUDY):
        self.run("study", "apply", self.write("study.toml", study))
        self.load(
            "roster", [["patient_id", "index_date", "arm"], *([p, day(0), "A"] for p in patients)]
        )

    def load(self, content, rows, **options):
        file = self.write(f"{content}.csv", as_csv(rows))
        return self.run("import", content, "trial", file, **options)

    def export(self, table, *options):
        self.run("export", "trial", table, "--out", "out.csv", *options)
        return from_csv((self.folder / "out.csv").read_bytes())

    def member(self, name, role):
        """Gives a function that calls the API of the latest server as this person."""
        token = self.run("user", "add", name, "--study", "trial", "--role", role, "--token")
        headers = {"Authorization": f"Token {token.split()[-1]}"}

        def call(path, method="post", **given):
            url = f"{self.address}/api/v1/{path}"
            return requests.request(method, url, headers=headers, timeout=60, **given)

        return call

    def sql(self, statement):
        path = self.folder / "home/chartsift.sqlite3"
        with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as database:
            return database.execute(statement).fetchall()

    def kill(self):
        for process in self.running:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        self.running.clear()


def upload(call, content, rows):
    files = {"file": (f"{content}.csv", as_csv(rows))}
    return call("studies/trial/imports/", data={"content": content}, files=files)


def download(call, table):
    return from_csv(call(f"studies/trial/exports/{table}.csv", "get").content)


def ended(call, started):
    """The job that a request started, once it is done or has failed."""
    assert started.status_code == 202, started.text

    def look():
        reply = call(f"studies/trial/jobs/{started.json()['id']}/", "get")
        return reply.ok and reply.json()["state"] in ("done", "failed") and reply.json()

    return eventually(look, seconds=90)
