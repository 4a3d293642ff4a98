"""Numbers whose comma or point could mark thousands."""

import re
from collections.abc import Iterable

_LIKE_THOUSANDS = r"(?<![\d.,])[1-9]\d{0,2}[%s]\d{3}(?![\d.,])"
_DOUBTFUL = {mark: re.compile(_LIKE_THOUSANDS % mark) for mark in ",."}
_MARKED = {mark: re.compile(rf"\d[{mark}]\d") for mark in ",."}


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
                name = "comma" if mark == "," else "point"
                return f"In {where}, the {name} could mark thousands or decimals. Write it without."
        return ""
