"""Where allauth counts wrong tries and remembers spent codes."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.cache.backends.filebased import FileBasedCache
from filelock import FileLock


class SharedCache(FileBasedCache):
    """In the data folder, which outlives a restart and which every server process shares."""

    def __init__(self, folder: str, params: dict[str, Any]) -> None:
        super().__init__(folder, params)
        self._folder = Path(folder)
        self._lock = FileLock(self._folder / "lock")

    def add(self, *args: Any, **kwargs: Any) -> bool:
        """allauth builds its locks on this, and Django's own is not atomic."""
        with self._lock:
            return super().add(*args, **kwargs)

    def _cull(self) -> None:
        """Django drops entries at random, so a flood of names would wipe an account's count."""
        with self._lock:
            for path in self._folder.glob("*.djcache"):
                with suppress(FileNotFoundError), path.open("rb") as entry:
                    self._is_expired(entry)  # type: ignore[attr-defined]  # which deletes it
