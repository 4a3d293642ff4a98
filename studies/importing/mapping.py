"""Which column of a file holds which field."""

from collections.abc import Mapping, Sequence

from studies.importing.fields import Field, column_key
from studies.refusal import Refusal

_ADVICE = "Rename the column in the file, or name it with --map {}=COLUMN."


def squeezed(name: str) -> str:
    """'PatientID' is 'patient_id'."""
    return column_key(name).replace("_", "")


def map_columns(
    headings: Sequence[str], fields: Sequence[Field], chosen: Mapping[str, str]
) -> dict[str, int]:
    """Each field's position. A choice beats the field's own name, which beats its usual names."""
    names = [squeezed(heading) for heading in headings]
    if unknown := chosen.keys() - {field.name for field in fields}:
        known = ", ".join(field.name for field in fields)
        raise Refusal(f"There is no field '{min(unknown)}'. The fields are: {known}.")
    taken = {squeezed(column) for column in chosen.values()}
    positions = {}
    for field in fields:
        if field.name in chosen:
            wanted = {squeezed(chosen[field.name])} - {""}
        elif squeezed(field.name) in set(names) - taken:
            wanted = {squeezed(field.name)}
        else:
            wanted = set(map(squeezed, field.aliases)) - taken
        found = [n for n, name in enumerate(names) if name in wanted]
        if len(found) > 1:
            rivals = " and ".join(f"'{headings[n].strip()}'" for n in found)
            raise Refusal(f"Both {rivals} could be {field.name}. {_ADVICE.format(field.name)}")
        if found:
            positions[field.name] = found[0]
        elif chosen.get(field.name):
            raise Refusal(f"The file has no column '{chosen[field.name]}' for {field.name}.")
        elif field.required:
            raise Refusal(f"The file has no column for {field.name}. {_ADVICE.format(field.name)}")
    return positions
