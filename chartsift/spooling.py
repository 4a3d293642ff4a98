"""Receiving a large request on a full disk, so that it can still be answered."""

import io
from contextlib import suppress
from typing import Any

from waitress.buffers import OverflowableBuffer
from waitress.parser import HTTPRequestParser


class _LostBody(io.RawIOBase):
    def __init__(self, cause: OSError) -> None:
        self._cause = cause

    def readinto(self, buffer: Any) -> int:
        # Django would take an OSError for a broken connection, and blame the CSRF token.
        raise RuntimeError("The request's body could not be kept.") from self._cause


class _Body(OverflowableBuffer):
    """Takes a body to its end even on a full disk, since a browser reads no answer before that."""

    _size = 0
    _lost: _LostBody | None = None

    def __len__(self) -> int:
        return self._size

    def append(self, s: bytes) -> None:
        self._size += len(s)
        if not self._lost:
            try:
                super().append(s)
            except OSError as error:
                self._lost = _LostBody(error.with_traceback(None))  # its frames hold the file
                with suppress(OSError):
                    self.close()

    def getfile(self) -> Any:
        return self._lost or super().getfile()


class RequestParser(HTTPRequestParser):
    """Left to itself, waitress drops the connection when it cannot spool a body."""

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.body_rcv is not None:
            self.body_rcv.buf = _Body(self.adj.inbuf_overflow)
