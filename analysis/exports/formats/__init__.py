"""The kinds of file that a table can be written as."""

from importlib import import_module
from typing import IO

from analysis.exports.columns import Sheet

FORMATS = {"csv": "CSV", "xlsx": "Excel", "parquet": "Parquet", "dta": "Stata"}


def write(sheet: Sheet, extension: str, out: IO[bytes]) -> int:
    """Returns the number of rows. Each format's library is loaded only when it is wanted."""
    rows: int = import_module(f"{__name__}.{extension}").write(sheet, out)
    return rows
