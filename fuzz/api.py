"""Schemathesis against a throwaway installation: python -m fuzz.api [OPTION OF `st run`]..."""

import subprocess
import sys
import tempfile
from pathlib import Path

import requests

from fuzz.samples import NOTES, ROSTER, STUDY, TABLES
from tests.installation import Installation, eventually

# The others fail by design: the schema lists no refusals, and DRF takes "1" for 1.
_CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance,ignored_auth"
# These unblind the caller or undo the study, after which little else would be reached.
_LAST = "^(PUT|DELETE|POST .*/exports/)"


def _open_a_study(installation: Installation) -> str:
    """Returns its admin's token."""
    installation.run("study", "apply", installation.write("study.toml", STUDY.decode()))
    for content, table in (TABLES | {"roster": ROSTER, "notes": NOTES}).items():
        installation.run("import", content, "trial", installation.write("in.csv", table.decode()))
    installation.run("screen", "trial", "--scorer", "rules")
    installation.run("open", "trial")
    printed: str = installation.run(*"user add ada --study trial --role admin --token".split())  # noqa: SIM905
    return printed.split()[-1]


def _fuzz(installation: Installation, options: list[str]) -> bool:
    """Returns whether it found a fault."""
    credentials = f"Token {_open_a_study(installation)}"
    api, client = f"{installation.serve()}/api/v1", requests.Session()
    client.headers["Authorization"] = credentials
    turn = client.post(f"{api}/studies/trial/outcomes/goc/next/").json()
    known = {"slug": "trial", "key": "goc", "job_id": 3, "assignment_id": turn["assignment"]["id"]}
    lines = ["[parameters]", *(f'"path.{name}" = {value!r}' for name, value in known.items())]
    installation.write("schemathesis.toml", "\n".join(lines))
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api}/schema/", *options]
    command += ["--header", f"Authorization: {credentials}", "--checks", _CHECKS]
    codes = [
        subprocess.call([*command, f"--{which}-name-regex", _LAST], cwd=installation.folder)
        for which in ("exclude", "include")
    ]

    def is_idle() -> bool:
        latest = client.get(f"{api}/studies/trial/jobs/", params={"page_size": 1000}).json()
        return not any(job["state"] in ("queued", "running") for job in latest["results"])

    # A job that breaks does so after its request was answered, and only the log shows it.
    eventually(is_idle, seconds=300)
    errors = [line for line in installation.log.read_text().splitlines() if '"ERROR"' in line]
    print(*errors, f"Errors in the server's log: {len(errors)}", sep="\n")
    return any(codes) or bool(errors)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        # Training would otherwise ask Hugging Face for each name that is made up.
        installation = Installation(Path(folder), HF_HUB_OFFLINE="1", HF_HOME=folder)
        try:
            sys.exit(_fuzz(installation, sys.argv[1:]))
        finally:
            installation.kill()


if __name__ == "__main__":
    main()
