"""Numbers as people write them, where a comma or a point could mark thousands or decimals."""

import math
import re
from collections.abc import Callable, Iterable
from functools import cached_property

_LIKE_THOUSANDS = r"(?<![\d.,])[1-9]\d{0,2}[%s]\d{3}(?![\d.,eE])"
_DOUBTFUL = {mark: re.compile(_LIKE_THOUSANDS % mark) for mark in ",."}
_MARKED = {mark: re.compile(rf"\d[{mark}]\d") for mark in ",."}
# By the decimal mark.
_WHOLE = {
    mark: re.compile(
        rf"([0-9]{{1,18}}|[1-9][0-9]{{0,2}}(?:[{other}\s'’][0-9]{{3}}){{1,5}})(?:[{mark}]0+)?"
    )
    for mark, other in (",.", ".,")
}
# R writes 1e+05, and NumPy 2.000000000000000000e+03.
_EXPONENT = re.compile(r"[0-9](?:[.,]([0-9]+))?[eE]\+?0?([0-6])")


def as_number(cell: str) -> float:
    if "_" in cell:  # Python alone reads 1_0 as 10
        raise ValueError("The value is not a number.")
    return float(cell.replace(",", "."))


def decimal(cell: str) -> float:
    """NaN, which is in no range, for what is not a number."""
    try:
        return as_number(cell)
    except ValueError:
        return math.nan


def _doubt(mark: str) -> str:
    name = "comma" if mark == "," else "point"
    return f"the {name} could mark thousands or decimals. Write it without"


def _whole_readings(cell: str) -> dict[str, int]:
    """What a cell means under each decimal mark with which it is a whole number at all."""
    matches = {mark: whole.fullmatch(cell) for mark, whole in _WHOLE.items()}
    return {mark: int(re.sub(r"\D", "", match[1])) for mark, match in matches.items() if match}


class WholeNumbers:
    """Reads a table's whole numbers. 2.000 is 2 beside 0.000, and 2000 beside 2.150."""

    def __init__(self, cells: Callable[[], Iterable[str]]) -> None:
        self._cells = cells

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """Those that fit every number."""
        marks = set(_WHOLE)
        for cell in self._cells():
            if not cell.isdigit() and (readings := _whole_readings(cell.strip())):
                marks.intersection_update(readings)
        return marks

    def read(self, cell: str) -> int:
        """Its ValueError says what is wrong with the cell, without quoting it."""
        if cell.isascii() and cell.isdigit() and len(cell) < 19:
            return int(cell)
        if power := _EXPONENT.fullmatch(cell):
            if power[1] and len(power[1]) < int(power[2]):
                raise ValueError("the number may have lost its last digits. Write it in full")
            if (number := decimal(cell)).is_integer():
                return int(number)
        readings = _whole_readings(cell)
        if not readings:
            raise ValueError("the value is not a whole number from 0, written in digits")
        for mark, doubtful in _DOUBTFUL.items():
            if doubtful.fullmatch(cell):
                if len(self._decimal_marks) != 1:
                    raise ValueError(_doubt(mark))
                return readings[min(self._decimal_marks)]
        return min(readings.values())


class Marks:
    """1,200 or 1.200 has decimals only if another number shows its mark to be the decimal one."""

    def __init__(self) -> None:
        self._doubts: dict[str, str] = {}
        self._decimal: set[str] = set()

    def see(self, cells: Iterable[str], where: str) -> None:
        text = " ".join(cells)
        for mark, doubtful in _DOUBTFUL.items():
            if mark in text and mark not in self._decimal:
                if _MARKED[mark].search(doubtful.sub("", text)):
                    self._decimal.add(mark)
                elif doubtful.search(text):
                    self._doubts.setdefault(mark, where)

    @property
    def complaint(self) -> str:
        for mark, where in self._doubts.items():
            if self._decimal != {mark}:
                return f"In {where}, {_doubt(mark)}."
        return ""
