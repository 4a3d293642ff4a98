from studies.models.audit import AppendOnly, AuditEntry, Seal
from studies.models.code import Code
from studies.models.features import FeatureRow
from studies.models.imports import Import, RosterChange
from studies.models.job import Job
from studies.models.label import Label
from studies.models.membership import Membership, Role
from studies.models.note import Note, NoteText
from studies.models.outcome import Choices, Outcome
from studies.models.patient import Patient
from studies.models.sample import PatientVerdict, Reading, Sample, SampledPatient
from studies.models.study import Study
from studies.models.user import Token, User

__all__ = [
    "AppendOnly",
    "AuditEntry",
    "Choices",
    "Code",
    "FeatureRow",
    "Import",
    "Job",
    "Label",
    "Membership",
    "Note",
    "NoteText",
    "Outcome",
    "Patient",
    "PatientVerdict",
    "Reading",
    "Role",
    "RosterChange",
    "Sample",
    "SampledPatient",
    "Seal",
    "Study",
    "Token",
    "User",
]
