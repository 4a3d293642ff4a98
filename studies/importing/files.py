"""The files of an import: one file, or those in a folder or a ZIP archive.

Nothing is unpacked under its own name, so no path in an archive can lead anywhere.
"""

import errno
import gzip
import io
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from django.conf import settings

from studies.importing import limits
from studies.refusal import Refusal
from studies.wording import count

_GZIP = b"\x1f\x8b"
_SYSTEM_FILES = ("__macosx", "thumbs.db", "desktop.ini")
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError),
    *(UnicodeDecodeError, OverflowError),  # from an entry's name, and from its offset
)


@contextmanager
def unpacking(complaint: str) -> Iterator[None]:
    """Refuses damaged compressed data, and lets through the faults of the disk."""
    try:
        yield
    except _DAMAGE:
        raise Refusal(complaint) from None
    except OSError as error:
        # gzip and bzip2 give no number, and a false offset makes a seek invalid.
        if error.errno in (None, errno.EINVAL):
            raise Refusal(complaint) from None
        raise


class _Measured(io.RawIOBase):
    """After each read, reports the bytes read so far."""

    def __init__(self, stream: Any, report: Callable[[int], None]) -> None:
        self._stream, self._report, self._total = stream, report, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._stream.readinto(buffer)
        self._total += size
        self._report(self._total)
        return size


class _ShortLines(_Measured):
    """Refuses a line that would fill the memory, before anything has gathered it."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream, lambda total: None)
        self._line = 0

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(buffer)
        chunk = bytes(buffer[:size])
        self._line = 0 if b"\n" in chunk or b"\r" in chunk else self._line + size
        if self._line > limits.MAX_RECORD_BYTES:
            raise Refusal(
                f"A line is over {limits.in_words(limits.MAX_RECORD_BYTES)} long, the limit."
            )
        return size


def _refuse_too_large(size: int) -> None:
    if size > limits.MAX_UNPACKED_BYTES:
        raise Refusal(
            f"Unpacked, this is over {limits.in_words(limits.MAX_UNPACKED_BYTES)}, the limit for "
            "one import. Import it in parts."
        )


@dataclass(slots=True)
class File:
    name: str
    size: int
    open_raw: Callable[[], IO[bytes]]
    # How much of it the latest reader has got through, from 0 to 1.
    fraction: float = 0
    # For messages, since a file in a folder or an archive may be named for its patient.
    place: str = ""

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name.lower().removesuffix(".gz")).suffix

    def _advance(self, position: int) -> None:
        self.fraction = position / max(1, self.size)

    @contextmanager
    def open(self, *, as_lines: bool = False) -> Iterator[IO[bytes]]:
        """The content from its start, with any gzip undone."""
        with (
            unpacking("The compressed data is damaged or cut short. Copy it again."),
            self.open_raw() as raw,
        ):
            stream = io.BufferedReader(_Measured(raw, self._advance), 2**16)
            if stream.peek(2)[:2] == _GZIP:
                unpacked = _Measured(gzip.GzipFile(fileobj=stream), _refuse_too_large)
                stream = io.BufferedReader(unpacked, 2**16)
            yield io.BufferedReader(_ShortLines(stream), 2**16) if as_lines else stream

    def start(self) -> bytes:
        with self.open() as stream:
            return stream.read(2048)

    def seekable(self, stack: ExitStack) -> IO[bytes]:
        """For formats that are read from their end."""
        raw = stack.enter_context(self.open_raw())
        if isinstance(raw, io.FileIO) and raw.read(2) != _GZIP:
            raw.seek(0)
            return io.BufferedReader(raw)
        copy = stack.enter_context(tempfile.TemporaryFile(dir=settings.SCRATCH))  # noqa: SIM115
        with self.open() as stream:
            shutil.copyfileobj(stream, copy)
        copy.seek(0)
        return copy


def _is_clutter(name: str) -> bool:
    parts = PurePosixPath(name.lower()).parts
    return any(
        part != ".." and (part.startswith((".", "~$")) or part in _SYSTEM_FILES) for part in parts
    )


def _as_listed(file: File) -> str:
    """File managers ignore case, and put 9 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name.casefold())


def _give_places(files: list[File], within: str = "") -> None:
    for number, file in enumerate(sorted(files, key=_as_listed), 1):
        ending = f"{file.suffix}, " if re.fullmatch(r"\.[a-z]{1,4}", file.suffix) else ""
        marks = f"{ending}{count(file.size, 'byte')}"
        file.place = f"file {number:,} of {len(files):,} by name ({marks}){within}"


def list_files(path: Path, stack: ExitStack) -> list[File]:
    if path.is_dir():
        found = ((each.relative_to(path).as_posix(), each) for each in path.rglob("*"))
        paths = sorted(pair for pair in found if not _is_clutter(pair[0]) and pair[1].is_file())
    else:
        paths = [(path.name, path)]
    given = [File(name, each.stat().st_size, partial(io.FileIO, each)) for name, each in paths]
    _give_places(given)
    files: list[File] = []
    for file, (_, each) in zip(given, paths, strict=True):
        if file.suffix == ".zip":
            files += _in_archive(each, file.place if len(given) > 1 else "", stack)
        else:
            files.append(file)
    if len(files) > limits.MAX_FILES:
        raise Refusal(f"There are over {limits.MAX_FILES:,} files, the limit for one import.")
    _refuse_too_large(sum(file.size for file in files))
    return files


def _in_archive(path: Path, place: str, stack: ExitStack) -> list[File]:
    """It has a place only if there are other files beside it."""
    called = place or "The file"
    with unpacking(f"{called} is not a ZIP archive, or is cut short."):
        archive = stack.enter_context(zipfile.ZipFile(path))
    files = []
    for entry in archive.infolist():
        name = entry.filename.replace("\\", "/")
        if name.startswith("/") or ".." in name.split("/"):
            raise Refusal(f"{called} holds a path that leads outside the archive.")
        if entry.flag_bits & 1:
            raise Refusal(f"{called} has a password. Unpack it first, or zip it without one.")
        if name.lower().endswith(".zip"):
            raise Refusal(f"{called} holds another ZIP archive. Unpack the outer one first.")
        if not name.endswith("/") and not _is_clutter(name):
            files.append(File(name, entry.file_size, partial(archive.open, entry)))
    _give_places(files, place and f" in {place}")
    return sorted(files, key=lambda file: file.name)
