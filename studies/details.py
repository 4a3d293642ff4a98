"""The details that an outcome asks for at a yes, each written as one line.

Systolic: number; from 50; to 300; hit below 140
Setting: choice; of clinic, home; optional
"""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from typing import Any

KINDS = ("choice", "number", "date", "text")
EVENT_DATE = "event_date"
MOST_FIELDS, LONGEST_TEXT = 20, 500
_LIMITS = {"from": "least", "to": "most", "hit from": "hit_from", "hit below": "hit_below"}
_LISTS = {"of": "choices", "hit if": "hit_if"}
_OPTION = re.compile(r"(hit from|hit below|hit if|from|to|of) +(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Field:
    key: str
    label: str
    kind: str
    required: bool = True
    choices: tuple[str, ...] = ()
    least: float | None = None
    most: float | None = None
    # What its value must be for a yes to be a hit.
    hit_from: float | None = None
    hit_below: float | None = None
    hit_if: tuple[str, ...] = ()

    @property
    def decides(self) -> bool:
        return bool(self.hit_if) or self.hit_from is not None or self.hit_below is not None

    def is_hit(self, value: Any) -> bool:
        if self.hit_if:
            return value in self.hit_if
        if self.hit_from is not None and value < self.hit_from:
            return False
        return self.hit_below is None or value < self.hit_below

    def read(self, given: Any) -> Any:
        """The value as it is stored: a number, or text, or a date as ISO text."""
        text = " ".join(str(given).replace("\0", "").split())
        if self.kind == "text":
            if len(text) > LONGEST_TEXT:
                raise ValueError(f"{self.label} takes {LONGEST_TEXT} characters at most.")
            # Half a character could be stored, and would then stop every export.
            return text.encode(errors="replace").decode()
        if self.kind == "choice":
            for choice in self.choices:
                if choice.casefold() == text.casefold():
                    return choice
            raise ValueError(f"{self.label} is one of: {', '.join(self.choices)}.")
        if self.kind == "date":
            with suppress(ValueError):
                if (day := date.fromisoformat(text)).year >= 1850:
                    return day.isoformat()
            raise ValueError(f"{self.label} is a date, like 2021-06-30.")
        number = _number(text, f"{self.label} is a number, like 7.5.")
        if self.least is not None and number < self.least:
            raise ValueError(f"{self.label} is at least {self.least:g}.")
        if self.most is not None and number > self.most:
            raise ValueError(f"{self.label} is at most {self.most:g}.")
        return number


def _number(text: str, complaint: str) -> float:
    with suppress(ValueError):
        if "_" not in text and math.isfinite(number := float(text)):  # Python reads 1_0 as 10
            return number
    raise ValueError(complaint)


def _parse(line: str) -> Field:
    label, _, rest = (part.strip() for part in line.partition(":"))
    kind, *options = (part.strip() for part in rest.split(";"))
    key = "_".join(re.findall(r"[a-z0-9]+", label.lower()))[:30]
    if kind.lower() not in KINDS or not key[:1].isalpha():
        raise ValueError(f"Write '{line}' as a name, a colon, and one of: {', '.join(KINDS)}.")
    field = Field(key, label.replace("_", " "), kind.lower())
    for option in filter(None, options):
        match = _OPTION.fullmatch(option)
        word, value = (match[1].lower(), match[2]) if match else ("", "")
        change: dict[str, Any]
        if option.lower() == "optional":
            change = {"required": False}
        elif word in _LISTS and field.kind == "choice":
            change = {_LISTS[word]: tuple(filter(None, map(str.strip, value.split(","))))}
        elif word in _LIMITS and field.kind == "number":
            change = {_LIMITS[word]: _number(value, f"In '{label}', '{word}' takes a number.")}
        else:
            raise ValueError(f"'{option}' is no option of a {field.kind} field, in '{label}'.")
        field = replace(field, **change)
    if field.kind == "choice" and not (field.choices and set(field.hit_if) <= set(field.choices)):
        raise ValueError(f"List all the choices, like this: {label}: choice; of one, two")
    if field.least is not None and field.most is not None and field.least > field.most:
        raise ValueError(f"In '{label}', 'from' is above 'to', so no answer would do.")
    if None not in (field.hit_from, field.hit_below) and not field.is_hit(field.hit_from):
        raise ValueError(
            f"In '{label}', 'hit from' must be under 'hit below', or nothing is a hit."
        )
    if field.decides and not field.required:
        raise ValueError(f"'{label}' decides a hit, so it cannot be optional.")
    if field.key == EVENT_DATE and field.kind != "date":
        raise ValueError(f"'{label}' must be a date.")
    return field


@lru_cache(maxsize=64)
def fields_in(lines: tuple[str, ...], is_measure: bool) -> tuple[Field, ...]:
    """A measure always asks for the date of service."""
    fields = list(map(_parse, lines))
    keys = {field.key for field in fields}
    if len(keys) < len(fields) or len(fields) > MOST_FIELDS:
        raise ValueError(f"Give at most {MOST_FIELDS} fields, each with a name of its own.")
    if is_measure and EVENT_DATE not in keys:
        fields.insert(0, Field(EVENT_DATE, "Date of service", "date"))
    return tuple(fields)


def read_values(fields: Sequence[Field], given: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for field in fields:
        if given.get(field.key) is not None and str(given[field.key]).strip():
            values[field.key] = field.read(given[field.key])
        elif field.required:
            raise ValueError(f"{field.label} ({field.key}) is needed.")
    return values
