"""One JSON object on each line."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from studies.importing import limits
from studies.importing.files import File
from studies.importing.markup import whole_characters
from studies.importing.readers.delimited import encoding_of, lines_of
from studies.importing.tables import Row, Table
from studies.refusal import Refusal

# Given words, it gives only the lines that hold one of them.
Objects = Callable[..., Iterator[tuple[int, dict[str, Any]]]]

_HALF_A_CHARACTER = re.compile(r"\\u[dD][89a-fA-F]")
# Numbers stay as written, so that an id keeps every digit.
_DECODER = json.JSONDecoder(
    parse_int=str,
    parse_float=lambda text: text.removesuffix(".0"),
    parse_constant=lambda text: None,
    strict=False,
)


def _is_whole_without(line: str, words: tuple[str, ...]) -> bool:
    return not any(word in line for word in words) and line.rstrip().endswith("}")


def objects_of(file: File, *, glance: bool) -> Objects:
    encoding = encoding_of(file, glance=glance)

    def numbered() -> Iterator[tuple[int, str]]:
        with lines_of(file, encoding) as lines:
            yield from enumerate(lines, 1)

    def objects(*words: str) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in numbered():
            if not line or line.isspace() or (words and _is_whole_without(line, words)):
                continue
            try:
                found = _DECODER.decode(line)
                if "\\u" in line and _HALF_A_CHARACTER.search(line):
                    found = json.loads(whole_characters(json.dumps(found, ensure_ascii=False)))
            except (ValueError, RecursionError):
                found = None
            if not isinstance(found, dict):
                raise Refusal(
                    f"Line {number:,} is not one whole JSON object. "
                    "JSON Lines has an object on each line, and no brackets around them."
                )
            yield number, found

    return objects


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def read_json_lines(name: str, objects: Objects, *, glance: bool) -> Table:
    keys: dict[str, None] = {}
    # A writer may leave out empty values, so a key can first appear anywhere.
    for _, found in islice(objects(), 1000 if glance else None):
        keys.update(dict.fromkeys(found))
        if len(keys) > limits.MAX_COLUMNS:
            break

    def rows() -> Iterator[Row]:
        return ((number, [_text(found.get(key)) for key in keys]) for number, found in objects())

    return Table(name, list(keys), rows, unit="Line")
