"""Log lines, in JSON, that cannot hold patient text."""

import json
import logging
import re
import traceback
from contextlib import suppress
from datetime import UTC, datetime


class RedactingFormatter(logging.Formatter):
    """Shows where something happened and its type, but no text that was put into its message.

    Databases and parsers quote the offending value in their messages, and it may be a note.
    """

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": _message(record),
        }
        if match := getattr(getattr(record, "request", None), "resolver_match", None):
            line["route"] = match.route
        if record.exc_info and (kind := record.exc_info[0]):
            line["error"] = f"{kind.__module__}.{kind.__qualname__}"
            frames = traceback.extract_tb(record.exc_info[2])
            line["trace"] = [f"{each.filename}:{each.lineno} in {each.name}" for each in frames]
        return json.dumps(line)


def _message(record: logging.LogRecord) -> str:
    if record.name == "py.warnings":  # already filled in, after its place and its kind
        return re.split(r"(?<=Warning):|\n", record.getMessage())[0]
    if status := getattr(record, "status_code", None):
        return f"A request was answered with {status}"
    if not isinstance(record.msg, str):
        return type(record.msg).__name__
    with suppress(TypeError, ValueError):
        return record.msg % tuple(
            a if isinstance(a, int | float) else "…" for a in record.args or ()
        )
    return record.msg
