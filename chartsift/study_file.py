"""Applying a study file: the same settings that the browser edits, as TOML."""

import difflib
import io
import re
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from bs4.dammit import UnicodeDammit
from django.core.exceptions import ValidationError
from django.db import models, transaction

from abstraction.drafts import save_outcome
from studies.editing import save_study
from studies.importing.markup import ENCODINGS
from studies.models import Outcome, Study, User
from studies.models.outcome import PERIODS
from studies.refusal import Refusal

MAX_BYTES = 5 * 2**20
# tomllib takes quadratic time over the parts of a key. A real one has only a few.
MAX_KEY_DOTS = 20
_KEY_PART = r"""[\w-]++|'[^'\n]*+'|"(?:[^"\\\n]|\\.)*+\""""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{MAX_KEY_DOTS + 1}}}")


class _Shape(NamedTuple):
    words: str
    fits: Callable[[Any], bool]


def _list_of(kind: type) -> Callable[[Any], bool]:
    return lambda value: type(value) is list and all(type(each) is kind for each in value)


def _lists_by_name(value: Any) -> bool:
    return type(value) is dict and all(map(_list_of(str), value.values()))


_TEXT = _Shape('text in "quotes"', lambda value: type(value) is str)
_NUMBER = _Shape("a number", lambda value: type(value) in (int, float) and value == value)
_WHOLE = _Shape("a whole number", lambda value: type(value) is int)
_YES_OR_NO = _Shape("true or false", lambda value: type(value) is bool)
_TEXTS = _Shape('a list like ["one", "two"]', _list_of(str))
_DAYS = _Shape("two days, like [0, 30]", lambda v: _list_of(int)(v) and len(v) == 2)
_STUDY = {
    "slug": _TEXT,
    "name": _TEXT,
    "data_through": _Shape("a date like 2021-06-30", lambda value: type(value) is date),
    "mask_terms": _TEXTS,
    "blind": _YES_OR_NO,
    "idle_minutes": _NUMBER,
    "lease_minutes": _NUMBER,
    "words_per_minute": _WHOLE,
    "hourly_rate": _NUMBER,
    "hours_per_day": _NUMBER,
    "earlier_notes": _WHOLE,
    "novelty_cutoff": _NUMBER,
    "outcomes": _Shape("written as [[outcomes]] sections", _list_of(dict)),
}
OUTCOME_KEYS = {
    "key": _TEXT,
    "name": _TEXT,
    "codebook": _TEXT,
    "terms": _TEXTS,
    "window": _DAYS,
    "eligible": _Shape('like { author_role = ["MD", "NP"] }', _lists_by_name),
    "stop": _TEXT,
    "order": _TEXT,
    "scorer": _TEXT,
    "cascade": _YES_OR_NO,
    "threshold": _NUMBER,
    "seed": _WHOLE,
    "double_review": _NUMBER,
    "confirm_events": _YES_OR_NO,
    "copies": _YES_OR_NO,
    "fields": _TEXTS,
    "measure": _YES_OR_NO,
    "exclusion_window": _DAYS,
    "wins": _TEXT,
    "phenotype": _Shape("written as an [outcomes.phenotype] section", lambda v: type(v) is dict),
    "manual_hits_per_hour": _NUMBER,
    "drop": _TEXTS,
    "concepts": _Shape('like { wheeze = ["wheez*", "rhonchi"] }', _lists_by_name),
    "cues": _Shape('like { negated = ["sin"] }', _lists_by_name),
}
# Commands set these too, so a file that leaves them out leaves them alone.
_KEPT_UNLESS_GIVEN = {"scorer", "cascade", "threshold", "seed"}


def _check_storable(content: Mapping[str, Any], where: str) -> None:
    """At any depth, since the databases refuse these inside JSON too."""
    waiting: list[Any] = [dict(content)]
    while waiting:
        match value := waiting.pop():
            case dict():
                waiting += [*value, *value.values()]
            case list():
                waiting += value
            case str() if re.search(r"[\0\ud800-\udfff]", value):
                raise Refusal(f"{where}: some text holds a NUL, or half of a character.")
            case int() if value.bit_length() > 63:
                raise Refusal(f"{where}: a number is too large.")


def _check(table: Mapping[str, Any], shapes: Mapping[str, _Shape], name: str, where: str) -> None:
    for key, value in table.items():
        if key not in shapes:
            near = difflib.get_close_matches(key, list(shapes), n=1)
            hint = f"Did you mean '{near[0]}'?" if near else f"The keys are: {', '.join(shapes)}."
            if key in _STUDY:
                hint = "It belongs above the first [[outcomes]] line."
            raise Refusal(f"{where}: unknown key '{key}'. {hint}")
        if not shapes[key].fits(value):
            raise Refusal(f"{where}: '{key}' must be {shapes[key].words}.")
    if name not in table:
        raise Refusal(f"{where}: '{name}' is missing.")


def _assign(row: models.Model, names: list[str], values: Mapping[str, Any]) -> None:
    for name in names:
        field: Any = row._meta.get_field(name)
        if name not in values:
            if name not in _KEPT_UNLESS_GIVEN:
                setattr(row, name, field.get_default())
        elif field.choices and values[name] not in dict(field.choices):
            raise ValidationError({name: f"Choose from: {', '.join(dict(field.choices))}."})
        else:
            setattr(row, name, values[name])


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise Refusal(f"{path.name} is over {MAX_BYTES // 2**20} MB, the limit for a study file.")
    text = UnicodeDammit(path.read_bytes(), user_encodings=ENCODINGS).unicode_markup or ""
    text = io.StringIO(text, newline=None).read()
    if deep := _DEEP_KEY.search(text):
        line = text.count("\n", 0, deep.start()) + 1
        raise Refusal(f"{path.name}, line {line}: a key has over {MAX_KEY_DOTS} dots, the limit.")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path.name} is not valid TOML: {error}.") from None


def apply_study_file(*, path: Path, by: User | None) -> tuple[Study, list[Outcome]]:
    return apply_study(content=_read(path), where=path.name, by=by)


def describe_study(study: Study) -> dict[str, Any]:
    """Content that, applied, changes nothing."""

    def described(outcome: Outcome) -> dict[str, Any]:
        values = {name: getattr(outcome, name) for name in ("key", *outcome.settings())}
        for day, period in PERIODS.items():
            number = values.pop(day)
            values[period] = None if number is None else [*values.get(period, []), number]
        return values

    settings = {name: getattr(study, name) for name in ("slug", *Study.SETTINGS)}
    return settings | {"outcomes": [described(outcome) for outcome in study.outcomes.all()]}


def _given(table: Mapping[str, Any]) -> dict[str, Any]:
    """JSON's null leaves a key out."""
    return {key: value for key, value in table.items() if value is not None}


@transaction.atomic
def apply_study(
    *, content: Mapping[str, Any], where: str, by: User | None, only_new: bool = False
) -> tuple[Study, list[Outcome]]:
    """Returns the study, and its outcomes that the content leaves out. Those are kept."""
    _check_storable(content, where)
    content, origin = _given(content), where
    with suppress(KeyError, TypeError, ValueError):
        content["data_through"] = date.fromisoformat(content["data_through"])
    _check(content, _STUDY, "slug", where)
    slug = content["slug"].lower()
    study = Study.objects.filter(slug=slug).first() or Study(slug=slug)
    if only_new and study.pk:
        raise Refusal(f"There is already a study '{slug}'.")
    unlisted = {outcome.key: outcome for outcome in study.outcomes.all()} if study.pk else {}
    try:
        _assign(study, list(Study.SETTINGS), {"name": slug} | content)
        save_study(study=study, by=by)
        for number, table in enumerate(map(_given, content.get("outcomes", [])), 1):
            where = f"{origin}, outcome {table.get('key', number)}"
            _check(table, OUTCOME_KEYS, "key", where)
            key = table["key"].lower()
            outcome = unlisted.pop(key, None) or Outcome(study=study, key=key)
            days = {
                day: table[name][day.endswith("end")]
                for day, name in PERIODS.items()
                if name in table
            }
            _assign(outcome, outcome.settings(), {"name": key} | table | days)
            save_outcome(outcome=outcome, by=by)
    except ValidationError as error:
        name, complaints = next(iter(error.message_dict.items()))
        key = PERIODS.get(name, name)
        raise Refusal(f"{where}, '{key}': {complaints[0]}") from None
    return study, list(unlisted.values())
