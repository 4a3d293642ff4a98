"""Files that appear whole, or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from studies.refusal import Refusal


def check_folder_of(file: Path) -> None:
    if not file.parent.is_dir():
        raise Refusal(f"There is no folder {file.parent}.")


@contextmanager
def written_whole(file: Path) -> Iterator[BinaryIO]:
    """A file that is there already stays until the new one is on the disk."""
    check_folder_of(file)
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        with (partial := Path(folder, file.name)).open("wb") as out:
            yield out
            out.flush()
            os.fsync(out.fileno())
        partial.replace(file)
