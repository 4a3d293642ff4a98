"""Stata 14 and later."""

import re
from typing import IO, Any

import pandas as pd

from analysis.exports.columns import Sheet

_LONGEST_NAME, _LONGEST_LABEL = 32, 80
_RESERVED = pd.io.stata.StataParser().RESERVED_WORDS  # type: ignore[attr-defined]
# Wider text goes in Stata's long strings, which take no more room than each value needs.
_WIDEST_FIXED_TEXT = 244


def names_in(sheet: Sheet) -> list[str]:
    """Stata's names are short, start with a letter, and are none of its keywords."""
    names: list[str] = []
    for column in sheet.columns:
        name = re.sub(r"[^a-z0-9_]", "_", column.name)
        if not name[0].isalpha() or name in _RESERVED:
            name = f"v_{name}"
        name = name[:_LONGEST_NAME]
        names.append(f"{name[: _LONGEST_NAME - 5]}_{len(names)}" if name in names else name)
    return names


def _series(kind: str, values: list[Any]) -> "pd.Series[Any]":
    if kind == "text":
        return pd.Series([value or "" for value in values], dtype=object)
    if kind == "datetime":
        values = [value.replace(tzinfo=None, microsecond=0) for value in values]
    return pd.Series(values, dtype="datetime64[s]" if kind.startswith("date") else "float64")


def write(sheet: Sheet, out: IO[bytes]) -> int:
    rows, columns = list(sheet.rows), dict(zip(names_in(sheet), sheet.columns, strict=True))
    frame = pd.DataFrame(
        {
            name: _series(column.kind, [row[n] for row in rows])
            for n, (name, column) in enumerate(columns.items())
        }
    )
    texts = [name for name, column in columns.items() if column.kind == "text"]
    if not rows:  # pandas cannot tell the type of an empty column of text
        frame = frame.astype(dict.fromkeys(texts, "string"))
    dates: dict[Any, Any] = {
        name: "td" if column.kind == "date" else "tc"
        for name, column in columns.items()
        if column.kind.startswith("date")
    }
    frame.to_stata(
        out,
        version=118,
        write_index=False,
        convert_dates=dates,
        convert_strl=[
            name for name in texts if rows and frame[name].str.len().max() > _WIDEST_FIXED_TEXT
        ],
        variable_labels={name: c.meaning[:_LONGEST_LABEL] for name, c in columns.items()},
    )
    return len(rows)
