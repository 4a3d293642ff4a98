"""Layouts that are recognised by their columns."""

from dataclasses import dataclass, field

from studies.importing.tables import Table


@dataclass(frozen=True)
class Layout:
    name: str
    recognised_by: tuple[str, ...]
    # In each row, a field comes from the first of its columns that is not blank.
    columns: dict[str, tuple[str, ...]]
    # A row is left out, and counted under these words, if one of these columns is set or, for a
    # status, says "Deleted".
    left_out: dict[str, str] = field(default_factory=dict)


EPIC = Layout(
    "Epic",
    ("note_id", "line", "note_text"),
    {
        "note_id": ("note_id",),
        "line": ("line",),
        "version": ("note_csn_id",),
        "text": ("note_text",),
        "note_date": (
            *("note_date", "date_of_servic_dttm", "crt_inst_local_dttm", "create_instant_dttm"),
            "contact_date",
        ),
        "note_type": ("note_type", "ip_note_type_c_name", "note_type_noadd_c_name"),
        "author_role": ("author_role", "author_prvd_type_c_name"),
    },
    dict.fromkeys(["delete_instant_dttm", "note_status_c_name"], "Rows of deleted notes, left out"),
)
_OF_NOTES = (
    EPIC,
    Layout(
        "OMOP NOTE",
        ("note_id", "person_id", "note_date", "note_text", "note_type_concept_id"),
        {
            "patient_id": ("person_id",),
            "note_date": ("note_date", "note_datetime"),
            "note_type": ("note_title",),
        },
    ),
    Layout(
        "MIMIC-III",
        ("row_id", "subject_id", "chartdate", "category", "text"),
        {"note_id": ("row_id",), "note_date": ("chartdate",), "note_type": ("category",)},
        {"iserror": "Marked as errors, and left out"},
    ),
    Layout(
        "MIMIC-IV",
        ("note_id", "subject_id", "note_seq", "charttime", "text"),
        {"note_date": ("charttime", "storetime")},
    ),
    Layout(
        "CEDARS",
        ("patient_id", "text_id", "text", "text_date"),
        {"note_id": ("doc_id", "text_id"), "line": ("text_sequence",)},
    ),
)


def layout_of(table: Table, content: str) -> Layout | None:
    known = _OF_NOTES if content == "notes" else ()
    return next((layout for layout in known if table.has(*layout.recognised_by)), None)
