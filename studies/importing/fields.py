"""The fields that each kind of file holds, and the names that they usually go by."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    required: bool = False
    usual_names: str = ""

    @property
    def aliases(self) -> list[str]:
        return self.usual_names.split()


def column_key(heading: str) -> str:
    """' Note Date ' and 'NOTE_DATE' are the same column."""
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


PATIENT_ID = Field(
    "patient_id",
    "Patient id",
    required=True,
    usual_names="mrn pat_id pat_mrn_id patient_mrn medical_record_number person_id subject_id "
    "participant_id study_id record_id pt_id patid empi patient",
)
NOTE_ID_NAMES = "document_id doc_id report_id text_id note_csn_id"

FIELDS: dict[str, tuple[Field, ...]] = {
    "roster": (
        PATIENT_ID,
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
        Field("note_id", "Note id", usual_names=NOTE_ID_NAMES),
        Field("note_type", "Note type", usual_names="document_type doc_type report_type"),
        Field("author_role", "Author's role", usual_names="author_type provider_type"),
    ),
    "scores": (
        Field("note_id", "Note id", required=True, usual_names=NOTE_ID_NAMES),
        Field("start", "Start", required=True, usual_names="begin start_char start_offset"),
        Field("end", "End", required=True, usual_names="stop end_char end_offset"),
        Field("score", "Score", required=True, usual_names="probability prob"),
    ),
}
