"""Epic's tables, where a note's text, its details and its patient are in different files."""

from collections.abc import Iterator

from studies.importing.fields import PATIENT_ID, squeezed
from studies.importing.layouts import EPIC
from studies.importing.tables import IsKnown, Row, Table
from studies.refusal import Refusal

_VISIT = "PAT_ENC_CSN_ID"
_PATIENT = ("pat_id", PATIENT_ID.name, *PATIENT_ID.aliases)


def _lookup(tables: list[Table], key: str, names: list[str]) -> dict[str, str]:
    """The named cells of each row, as one string: a list for each would take twice the memory."""
    found: dict[str, str] = {}
    patient_ids = [names.index(name) for name in _patient_columns(tables) if name in names]
    for table in tables:
        at, *positions = (table.position(name) for name in (key, *names))
        for number, cells in table.rows():
            if any(cells):
                if len(cells) != len(table.headings):
                    raise Refusal(
                        f"{table.label}: row {number:,} has not as many cells as the header."
                    )
                values = ["" if n is None else cells[n].replace("\0", " ") for n in positions]
                link = cells[at or 0].strip()
                if link in found and _disagree(found[link].split("\0"), values, patient_ids):
                    raise Refusal(
                        f"{table.label}: row {number:,} has the {key.upper()} of an earlier row, "
                        "but another patient."
                    )
                if link:  # or every note with no visit would get this row's patient
                    found[link] = "\0".join(values)
    return found


def _disagree(one: list[str], other: list[str], positions: list[int]) -> bool:
    return any(len({one[n].strip(), other[n].strip()} - {""}) > 1 for n in positions)


def _patient_columns(tables: list[Table]) -> list[str]:
    names = set(map(squeezed, _PATIENT))
    return list(
        dict.fromkeys(h for table in tables for h in table.headings if squeezed(h) in names)
    )


def join_epic(tables: list[Table], is_known: IsKnown) -> list[Table]:
    """Joins HNO_INFO, and PAT_ENC if need be, to the lines of text. Other tables are left alone."""
    texts = [t for t in tables if t.has(*EPIC.recognised_by) and not _patient_columns([t])]
    rest = [table for table in tables if table not in texts]
    dates = EPIC.columns["note_date"]
    infos = [table for table in rest if table.has("note_id") and any(map(table.has, dates))]
    if not (texts and infos):
        return tables
    rest = [table for table in rest if table not in infos]
    wanted = {squeezed(name) for names in EPIC.columns.values() for name in names}
    wanted |= {squeezed(_VISIT), *map(squeezed, EPIC.left_out)}
    details = [
        heading
        for heading in dict.fromkeys(heading for table in infos for heading in table.headings)
        if (squeezed(heading) in wanted or is_known(heading)) and not texts[0].has(heading)
    ]
    notes = _lookup(infos, "note_id", details)
    if not _patient_columns(infos):
        details, rest = _add_patients(notes, details, rest)
    with_text: set[str] = set()

    def joined(text: Table) -> Table:
        at = text.position("note_id") or 0

        def rows() -> Iterator[Row]:
            for number, cells in text.rows():
                if len(cells) != len(text.headings) or not any(cells):
                    yield number, cells
                elif (note_id := cells[at].strip()) in notes:
                    with_text.add(note_id)
                    yield number, [*notes[note_id].split("\0"), *cells]
                else:
                    raise Refusal(f"Row {number:,}: this note is not in {infos[0].label}.")

        return Table(text.name, [*details, *text.headings], rows, label=text.label)

    def without_text() -> Iterator[Row]:
        for number, (note_id, cells) in enumerate(notes.items(), 1):
            if note_id not in with_text:
                yield number, [*cells.split("\0"), note_id, "", "", "no lines in the text table"]

    headings = [*details, "NOTE_ID", "LINE", "NOTE_TEXT", "unreadable"]
    textless = Table(infos[0].name, headings, without_text, unit="Note", label=infos[0].label)
    return [*map(joined, texts), textless, *rest]


def _add_patients(
    notes: dict[str, str], details: list[str], rest: list[Table]
) -> tuple[list[str], list[Table]]:
    """From a table that has the patient of each note or, failing that, of each visit."""
    for key in ("note_id", _VISIT):
        links = [table for table in rest if table.has(key) and _patient_columns([table])]
        at = next((n for n, name in enumerate(details) if squeezed(name) == squeezed(key)), None)
        if links and (key == "note_id" or at is not None):
            names = _patient_columns(links)
            patients, nobody = _lookup(links, key, names), "\0" * (len(names) - 1)
            for note_id, cells in notes.items():
                link = note_id if at is None else cells.split("\0")[at].strip()
                notes[note_id] = f"{cells}\0{patients.get(link, nobody)}"
            return [*details, *names], [table for table in rest if table not in links]
    return details, rest
