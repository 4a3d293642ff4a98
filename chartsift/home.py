"""The folder that holds an installation's database, secret key and uploads."""

import os
import secrets
import stat
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

# These get emptied, so no folder of the user's own may be taken for one of them.
UPLOADS, SCRATCH, DEMO = "chartsift-uploads", "chartsift-scratch", "chartsift-demo"
BEFORE_UPGRADE, SECRET_KEY = "before-upgrade.sqlite3", "secret_key"


def home_path() -> Path:
    chosen = os.environ.get("CHARTSIFT_HOME") or user_data_path("chartsift", appauthor=False)
    return Path(chosen).expanduser().resolve()


def prepare_home() -> Path:
    home = home_path()
    for folder in (home, home / "locks", home / UPLOADS, home / SCRATCH):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    mode = home.stat().st_mode
    if mode & 0o077 and not mode & stat.S_ISVTX:  # not a folder that all users share
        home.chmod(0o700)
    return home


def given_key() -> str:
    return os.environ.get("CHARTSIFT_SECRET_KEY", "")


def secret_key(home: Path) -> str:
    if given_key():
        return given_key()
    path = home / SECRET_KEY
    with FileLock(home / "locks" / SECRET_KEY):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(48), encoding="utf-8")
        return path.read_text(encoding="utf-8")
