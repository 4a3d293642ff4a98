"""The shape of an exported table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from studies.models import Outcome, Study

Kind = Literal["text", "integer", "number", "date", "datetime"]


class Column(NamedTuple):
    name: str
    kind: Kind
    meaning: str


@dataclass(frozen=True)
class Sheet:
    columns: Sequence[Column]
    rows: Iterable[Sequence[Any]]


@dataclass(frozen=True)
class Table:
    name: str
    about: str
    build: Callable[[Study, Sequence[Outcome]], Sheet]
    # Whether a row belongs to a patient, and so can carry an arm.
    by_patient: bool = False


PATIENT_ID = Column("patient_id", "text", "The patient's id, as imported")
PATIENT_CODE = Column("patient_code", "text", "The random code that abstractors see")
OUTCOME = Column("outcome", "text", "The outcome's key")
NOTE_ID = Column("note_id", "text", "The note's id")
NOTE_DATE = Column("note_date", "date", "The note's date")
START = Column("start", "integer", "Where the passage starts in the note, in characters from 0")
END = Column("end", "integer", "Where the passage ends, excluded")
STATUS = Column("status", "text", "The patient's result: event, no_event or incomplete")
VERSION = Column("protocol_version", "integer", "The version of the outcome's protocol")
USER = Column("user", "text", "The person's account name")


def unused_name(name: str, columns: Iterable[Column]) -> str:
    """For a user's column whose name one of ours has."""
    taken = {column.name for column in columns}
    while name in taken:
        name += "_imported"
    return name
