from studies.models.audit import AppendOnly, AuditEntry
from studies.models.imports import Import
from studies.models.job import Job
from studies.models.membership import Membership, Role
from studies.models.note import Note, NoteText
from studies.models.outcome import Choices, Outcome
from studies.models.patient import Patient
from studies.models.study import Study
from studies.models.user import Token, User

__all__ = [
    "AppendOnly",
    "AuditEntry",
    "Choices",
    "Import",
    "Job",
    "Membership",
    "Note",
    "NoteText",
    "Outcome",
    "Patient",
    "Role",
    "Study",
    "Token",
    "User",
]
