"""The fields that each kind of file holds, and the names that they usually go by."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    required: bool = False
    usual_names: str = ""
    # The upload page offers it only where the file has it.
    rare: bool = False

    @property
    def aliases(self) -> list[str]:
        return self.usual_names.split()


def column_key(heading: str) -> str:
    """' Note Date ' and 'NOTE_DATE' are the same column."""
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def squeezed(name: str) -> str:
    """'PatientID' is 'patient_id'."""
    return column_key(name).replace("_", "")


PATIENT_ID = Field(
    "patient_id",
    "Patient id",
    required=True,
    usual_names="mrn pat_id pat_mrn_id patient_mrn medical_record_number person_id subject_id "
    "participant_id pt_id patid empi patient",
)
NOTE_ID_NAMES = "document_id doc_id report_id text_id note_csn_id"
NOTE_LABELS = ("note_type", "author_role")
_NOTE_ID = Field("note_id", "Note id", usual_names=NOTE_ID_NAMES)
_START = Field("start", "Start", usual_names="begin start_char start_offset")
_END = Field("end", "End", usual_names="stop end_char end_offset")

FIELDS: dict[str, tuple[Field, ...]] = {
    "roster": (
        # Elsewhere, these three may as well number the rows.
        replace(PATIENT_ID, usual_names=f"{PATIENT_ID.usual_names} record_id study_id id"),
        Field(
            "index_date",
            "Index date",
            usual_names="randomization_date randomisation_date date_of_randomization "
            "date_of_randomisation rand_date enrollment_date enrolment_date baseline_date",
        ),
        Field(
            "end_date",
            "End of follow-up",
            usual_names="end_of_follow_up end_of_followup follow_up_end followup_end censor_date",
        ),
        Field(
            "arm",
            "Arm",
            usual_names="study_arm trial_arm treatment_arm treatment_group allocation "
            "randomization_group randomisation_group",
        ),
    ),
    "notes": (
        PATIENT_ID,
        Field(
            "note_date",
            "Note date",
            required=True,
            usual_names="date note_datetime note_dttm note_time service_date date_of_service "
            "contact_date document_date report_date chartdate charttime text_date",
        ),
        Field(
            "text",
            "Text",
            required=True,
            usual_names="note_text note report_text document_text note_body body content",
        ),
        _NOTE_ID,
        Field("note_type", "Note type", usual_names="document_type doc_type report_type"),
        Field("author_role", "Author's role", usual_names="author_type provider_type"),
        Field(
            "line",
            "Line, if a note spans rows",
            usual_names="line_number line_no line_num note_line",
        ),
        Field("version", "Version of the note", rare=True),
        Field("unreadable", "Why the text is missing", rare=True),
    ),
    "codes": (
        PATIENT_ID,
        Field(
            "code_date",
            "Date",
            required=True,
            usual_names="date diagnosis_date dx_date procedure_date service_date contact_date",
        ),
        Field(
            "system",
            "Code system",
            required=True,
            usual_names="code_system code_type coding_system vocabulary vocabulary_id icd_version",
        ),
        Field(
            "code",
            "Code",
            required=True,
            usual_names="icd_code dx_code diagnosis_code procedure_code",
        ),
    ),
    "features": (replace(PATIENT_ID, usual_names=f"{PATIENT_ID.usual_names} id"),),
    "labels": (
        Field("label", "Label, 1 or 0", required=True, usual_names="gold truth is_case"),
        replace(PATIENT_ID, required=False),
        Field("onset_date", "Onset date", usual_names="onset event_date"),
        *(_NOTE_ID, _START, _END),
    ),
    "scores": (
        *(replace(field, required=True) for field in (_NOTE_ID, _START, _END)),
        Field("score", "Score", required=True, usual_names="probability prob"),
    ),
}


def is_arm(heading: str, on_the_roster: Collection[str] = ()) -> bool:
    """`on_the_roster` holds the squeezed headings under which rosters gave the arm."""
    usual = next(field.aliases for field in FIELDS["roster"] if field.name == "arm")
    return squeezed(heading) in {"arm", *map(squeezed, usual), *on_the_roster}


def note_column(heading: str) -> str:
    """The name under which a column of a notes file is stored."""
    labels = (field for field in FIELDS["notes"] if field.name in NOTE_LABELS)
    names = {
        squeezed(name): field.name for field in labels for name in (field.name, *field.aliases)
    }
    return names.get(squeezed(heading), column_key(heading))
