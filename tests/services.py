"""A PostgreSQL and a Redis that a test may crash, because they are its own."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import psycopg2
import pytest
import redis

from tests.installation import eventually


def _find(program):
    # Debian keeps PostgreSQL's server programs off the PATH.
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
    return shutil.which(program) or (debian or pytest.skip(f"{program} is not installed"))[-1]


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self):
        self.program, self.port = _find("pg_ctl"), _free_port()
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        # It will not run as root, and another user cannot enter pytest's folders.
        self.user = "postgres" if os.geteuid() == 0 else None
        self.folder = tempfile.mkdtemp(prefix="chartsift-postgres-")
        shutil.chown(self.folder, self.user or os.geteuid())
        self._control("init", "-o", "-U postgres -A trust -E UTF8 --no-locale --no-sync")

    def _control(self, *words, check=True):
        command = [self.program, "--silent", "-D", self.folder, *words]
        subprocess.run(command, user=self.user, cwd=self.folder, check=check, timeout=120)

    def start(self):
        # The operating system lives on, so nothing that was written needs to be flushed.
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
        self._control("start", "-l", "log", "-o", options)

    def crash(self):
        self._control("stop", "-m", "immediate")

    def close(self):
        self._control("stop", "-m", "immediate", check=False)
        shutil.rmtree(self.folder)

    def recoveries(self):
        return Path(self.folder, "log").read_text().count("automatic recovery in progress")

    def connect(self):
        return closing(psycopg2.connect(self.url))

    def sql(self, statement):
        with self.connect() as link, link, link.cursor() as cursor:
            cursor.execute(statement)
            return cursor.description and cursor.fetchall()


class Redis:
    def __init__(self, folder):
        port = _free_port()
        self.url, self.process = f"redis://127.0.0.1:{port}/0", None
        self.command = [_find("redis-server"), "--bind", "127.0.0.1", "--port", str(port)]
        self.command += ["--save", "", "--dir", folder]

    def _answers(self):
        with suppress(redis.ConnectionError), redis.from_url(self.url) as link:
            return link.ping()

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    crash = close
