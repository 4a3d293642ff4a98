"""Targets that take text. Each says whether it was accepted, and raises at a fault."""

import json
import traceback
from contextlib import suppress
from datetime import date, timedelta
from itertools import pairwise

from abstraction.masking import hide_id, remove_terms
from screening.criteria.evaluating import Evidence, evaluate
from screening.criteria.parsing import parse
from screening.text.context import NoteText
from screening.text.passages import LONGEST, cut
from screening.text.query import BadQuery
from screening.text.rules import RuleSet
from studies.details import fields_in
from studies.editing import MAX_TERM_LENGTH
from studies.importing.dates import BadDate, DateColumn, readings
from studies.importing.markup import Unreadable, decoded, plain_text
from studies.importing.numbers import Marks

_CONCEPTS = {"wheeze": ["wheez*", "rhonchi"], "lung": ["@wheeze", "cough"]}
_FEATURES = ("cough", "wheeze", "fever")


def _text(data: bytes) -> str:
    """As it is once stored."""
    return data.decode(errors="replace").replace("\0", " ")


def _check_own_words(error: ValueError) -> None:
    """Callers show any ValueError to the user, so one from a library would pass for a refusal."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    assert (place.line or "").startswith("raise ValueError("), error


def terms(data: bytes) -> bool:
    """A term, and under it a note."""
    term, _, text = _text(data).partition("\n")
    try:
        rules = RuleSet([term[:MAX_TERM_LENGTH]], _CONCEPTS)
    except BadQuery:
        return False
    for (start, end, _), _ in rules.in_context(NoteText(text), cut(text)):
        assert 0 <= start < end <= len(text)
    return True


def criteria(data: bytes) -> bool:
    try:
        parsed = parse(_text(data), _FEATURES)
    except ValueError as error:
        _check_own_words(error)
        return False
    chart = [
        Evidence(_FEATURES[n % 3], date(2021, 1, 1) + timedelta(n // 2 * 20), n // 2, 0, n, n + 1)
        for n in range(8)
    ]
    for met in evaluate(parsed, chart).values():
        assert set(met.evidence) <= set(chart) and (met.is_met or not met.evidence)
    return True


def fields(data: bytes) -> bool:
    """A value, and under it the fields to read it as."""
    value, *lines = _text(data).split("\n")
    try:
        for field in fields_in(tuple(line[:MAX_TERM_LENGTH] for line in lines), is_measure=False):
            stored = field.read(value)
            assert field.read(stored) == stored
            json.dumps([stored, field.is_hit(stored)], allow_nan=False)
    except ValueError as error:
        _check_own_words(error)
        return False
    return True


def dates_and_numbers(data: bytes) -> bool:
    values = _text(data).split("\n")
    Marks().see(values, "a row")
    column, fitting = DateColumn(lambda: values), {"mdy", "dmy", "ymd"}
    with suppress(BadDate):
        for value in values:
            day = column.read(value)
            fitting &= {order for order, each in readings(value).items() if each == day}
            assert fitting, "the column was read in two orders"
        return True
    return False


def markup(data: bytes) -> bool:
    with suppress(Unreadable):
        plain_text(decoded(data)).encode()
        return True
    return False


def passages(data: bytes) -> bool:
    text = _text(data)
    spans = cut(text)
    assert all(0 < end - start <= LONGEST for start, end in spans)
    assert all(one[1] <= following[0] for one, following in pairwise(spans))
    kept = "".join(text[start:end] for start, end in spans)
    assert "".join(kept.split()) == "".join(text.split())
    return True


def masking(data: bytes) -> bool:
    """Terms with commas between, which serve as ids too, and under them a note."""
    first, _, text = _text(data).partition("\n")
    masked = [term for term in first[:MAX_TERM_LENGTH].split(",") if any(map(str.isalnum, term))]
    span = (len(text) // 3, len(text) // 2)
    shown, (start, end) = remove_terms(text, masked, span)
    assert 0 <= start <= len(shown) and 0 <= end <= len(shown)
    assert remove_terms(shown, masked)[0] == shown, "a masked term is left"
    for patient_id in masked[:2]:
        shown, (start, end) = hide_id(text, patient_id, span)
        assert 0 <= start <= len(shown) and 0 <= end <= len(shown)
    return True
