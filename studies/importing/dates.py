"""Dates as warehouses and spreadsheets write them. The time of day is dropped, not converted."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, timedelta

ORDERS = {"mdy": "month first", "dmy": "day first", "ymd": "year first"}

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_TIME = (
    r"(?:(?:t|:|,?\s+(?:at\s+)?)\d{1,2}[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?(?:\s*[ap]\.?m\.?)?"
    r"(?:\s*[a-z]{1,4})?(?:\s*[+-]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?"
_DAY, _NAME, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})", r"(?P<y>\d{4}|\d\d)"
_UNAMBIGUOUS = [
    re.compile(pattern + _TIME)
    for pattern in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?|[a-z]{3})[-/.](?P<d>\d\d?)",
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)(?:t?\d{4}(?:\d\d)?)?",
        rf"{_WEEKDAY}{_DAY}[-/. ]*{_NAME}[-/., ]*{_YEAR}",
        rf"{_WEEKDAY}{_NAME}[-/. ]*{_DAY}[-/., ]+{_YEAR}",
    )
]
_NUMBERS = re.compile(rf"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{{4}}|\d\d){_TIME}")
_EXCEL = re.compile(r"(\d{5})(?:[.,]\d+)?")
# How pandas writes a date in JSON.
_MILLISECONDS = re.compile(r"[1-7]\d{12}|[3-9]\d{8}000")
# A lower number is more likely a count from 1960, as SAS and Stata keep dates.
_EXCEL_1980 = 29221
_EXCEL_EPOCH = date(1899, 12, 30)
_YEARS = range(1850, 2400)  # MIMIC shifts its dates up to two centuries ahead


class BadDate(ValueError):
    """Says what is wrong with a value, without quoting it."""


class AmbiguousDates(BadDate):
    pass


def _date(year: str, month: str, day: str) -> date | None:
    number = int(year)
    if len(year) <= 2:
        number += 2000 if number + 2000 <= date.today().year + 10 else 1900
    if not month.isdigit():
        named = (n for n, name in enumerate(_MONTH_NAMES.split(), 1) if name.startswith(month))
        month = str(next(named, 0))
    with suppress(ValueError):
        return date(number, int(month), int(day)) if number in _YEARS else None
    return None


def readings(value: str) -> dict[str, date]:
    """What a value means under each order in which it is a date at all."""
    text = " ".join(value.casefold().split())
    if len(text) > 60:
        return {}
    if match := _NUMBERS.fullmatch(text):
        first, _, second, last = match.groups()
        found = {"mdy": _date(last, first, second), "dmy": _date(last, second, first)}
        if len(first) == len(last) == 2:
            found["ymd"] = _date(first, second, last)
        return {order: day for order, day in found.items() if day}
    day = None
    if match := _EXCEL.fullmatch(text):
        day = _EXCEL_EPOCH + timedelta(int(match[1])) if int(match[1]) >= _EXCEL_1980 else None
    elif _MILLISECONDS.fullmatch(text):
        day = date(1970, 1, 1) + timedelta(milliseconds=int(text))
    elif match := next(filter(None, (p.fullmatch(text) for p in _UNAMBIGUOUS)), None):
        day = _date(match["y"], match["m"], match["d"])
    return dict.fromkeys(ORDERS, day) if day else {}


class DateColumn:
    """Reads one column, in one order of day and month throughout."""

    def __init__(self, all_values: Callable[[], Iterable[str]], order: str | None = None) -> None:
        self._all_values = all_values
        self._chosen = order
        self._orders = {order} if order else set(ORDERS)
        self._known: dict[str, date] = {}
        self._scanned = False

    @property
    def order(self) -> str | None:
        """Once the column has settled on one."""
        return min(self._orders) if len(self._orders) == 1 else None

    def read(self, value: str) -> date:
        if value not in self._known:
            if len(self._known) > 50_000:  # values with times hardly repeat
                self._known.clear()
            self._known[value] = self._work_out(value)
        return self._known[value]

    def _work_out(self, value: str) -> date:
        found = readings(value)
        if not found:
            raise BadDate("the value is not a date, or not a day of the calendar")
        if not self._orders & found.keys():
            other = f"the one chosen ({ORDERS[self._chosen]})" if self._chosen else "other rows"
            raise BadDate(f"the date has day and month in another order than {other}")
        self._orders &= found.keys()
        if len({found[order] for order in self._orders}) > 1:
            self._settle()
        return found[min(self._orders)]

    def _settle(self) -> None:
        """By any value of the column that fits one order only, or else refuses."""
        days: set[int] = set()
        years: set[int] = set()
        for value in () if self._scanned else self._all_values():
            found = readings(value)
            self._orders = self._orders & found.keys() or self._orders
            if len(self._orders) == 1:
                return
            if "dmy" in found and "-" not in value:
                days.add(found["dmy"].day)
                years.add(found["dmy"].year)
        self._scanned = True
        # 25/03/21 could be of 2025, but a study's dates have more days than years.
        if self._orders == {"dmy", "ymd"} and len(days) > len(years):
            self._orders = {"dmy"}
            return
        ways = " or ".join(ORDERS[order] for order in ORDERS if order in self._orders)
        raise AmbiguousDates(
            f"the date could be {ways}, and no row settles it. "
            "Choose the order (--date-order mdy or dmy; in the API, date_order)"
        )
