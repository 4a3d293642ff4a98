"""The installed command, run as real processes on a data folder of its own."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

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

    def run(self, *words, ok=True):
        done = subprocess.run(
            [sys.executable, "-m", "chartsift", *words],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout if ok else done.stderr

    def start(self, *words):
        self.log = self.folder / f"process-{len(self.running)}.log"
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
        return self.printed(r"running at (\S+)/ ")

    def kill(self):
        for process in self.running:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
