"""Which column of a table holds which field."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from studies.importing.fields import FIELDS, Field, squeezed
from studies.importing.layouts import layout_of
from studies.importing.tables import Table
from studies.refusal import Refusal


@dataclass
class ColumnMap:
    layout: str
    positions: dict[str, list[int]] = field(default_factory=dict)
    # For each field that needs the user's choice, why.
    problems: dict[str, str] = field(default_factory=dict)
    left_out: dict[int, str] = field(default_factory=dict)


def signature(table: Table) -> str:
    """The same for any table with these columns, to remember its mapping by."""
    return hashlib.sha256(" ".join(sorted(map(squeezed, table.headings))).encode()).hexdigest()


def parse_choices(pairs: Collection[str]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise Refusal("Write each choice of column as FIELD=COLUMN, like patient_id=MRN.")
    return {field.strip(): column for field, _, column in (pair.partition("=") for pair in pairs)}


def check_fields(content: str, chosen: Mapping[str, str]) -> None:
    names = [each.name for each in FIELDS[content]]
    if unknown := chosen.keys() - set(names):
        raise Refusal(f"There is no field '{min(unknown)}'. The fields are: {', '.join(names)}.")


def map_columns(table: Table, content: str, chosen: Mapping[str, str]) -> ColumnMap:
    """A choice comes first, then a known layout, the field's own name, and its usual names.

    A blank choice leaves the field out.
    """
    layout = layout_of(table, content)
    result = ColumnMap(table.layout or (layout.name if layout else ""))
    names = [squeezed(heading) for heading in table.headings]
    by_layout = layout.columns if layout else {}
    taken = set(map(squeezed, chosen.values()))
    for name, words in layout.left_out.items() if layout else ():
        if (position := table.position(name)) is not None:
            result.left_out[position] = words
    for each in FIELDS[content]:
        in_turn = [squeezed(name) for name in by_layout.get(each.name, ())]
        found = [names.index(name) for name in in_turn if name in names and name not in taken]
        if each.name in chosen or not found:
            wanted = _wanted(each, chosen, set(names) - taken)
            found = [n for n, name in enumerate(names) if name in wanted]
            if len(found) > 1:
                rivals = " and ".join(f"'{table.headings[n]}'" for n in found)
                result.problems[each.name] = f"Both {rivals} could be {each.name}."
                continue
        if found:
            result.positions[each.name] = found
            taken.update(names[n] for n in found)
        elif chosen.get(each.name):
            result.problems[each.name] = (
                f"There is no column '{chosen[each.name]}' for {each.name}."
            )
        elif each.required:
            result.problems[each.name] = f"There is no column for {each.name}."
    return result


def _wanted(each: Field, chosen: Mapping[str, str], free: set[str]) -> set[str]:
    if each.name in chosen:
        return {squeezed(chosen[each.name])} - {""}
    return {squeezed(each.name)} & free or set(map(squeezed, each.aliases)) & free
