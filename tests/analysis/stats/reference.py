"""Inputs, expected values and tolerances from tests/reference/, which were computed in R."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(__file__).parents[2] / "reference"


@dataclass(frozen=True)
class Entry:
    method: str
    tables: list[pd.DataFrame]
    values: dict | list
    tolerance: float

    @property
    def table(self):
        return self.tables[0]

    def cases(self):
        """Each row of the input with its expected values."""
        return zip(self.table.itertuples(), self.values, strict=True)

    def near(self, expected):
        return None if expected is None else pytest.approx(expected, rel=0, abs=self.tolerance)


def entry(name):
    entries = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))["entries"]
    (found,) = (each for each in entries if each["id"] == name)
    files = [found["input"]] if isinstance(found["input"], str) else found["input"]
    tables = [pd.read_csv(FOLDER / file) for file in files]
    return Entry(found["method"], tables, found["values"], found["tolerance"]["abs"])
