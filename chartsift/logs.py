"""Log lines that cannot hold patient text."""

import logging
import traceback
from typing import Any


class RedactingFormatter(logging.Formatter):
    """Shows where an error happened and its type, but not its message.

    Databases and parsers quote the offending value in their messages, and it may be a note.
    """

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        record.exc_text = None  # another handler may have cached the full text
        return super().format(record)

    def formatException(self, ei: Any) -> str:
        kind, _, frames = ei
        return "".join(traceback.format_tb(frames)) + f"{kind.__module__}.{kind.__qualname__}"
