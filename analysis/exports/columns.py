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
    # Whether its text is a category or a study-made code, and so may stay in de-identified tables.
    coded: bool = False
    choices: tuple[str, ...] = ()
    # Whether it is the same in all rows of one patient.
    of_patient: bool = False


@dataclass(frozen=True)
class Sheet:
    columns: Sequence[Column]
    rows: Iterable[Sequence[Any]]

    def positions(self, kind: Kind) -> list[int]:
        return [n for n, column in enumerate(self.columns) if column.kind == kind]


@dataclass(frozen=True)
class Table:
    name: str
    about: str
    build: Callable[[Study, Sequence[Outcome]], Sheet]


PATIENT_ID = Column("patient_id", "text", "The patient's id, as imported", of_patient=True)
PATIENT_CODE = Column(
    "patient_code", "text", "The random code that abstractors see", coded=True, of_patient=True
)
OUTCOME = Column("outcome", "text", "The outcome's key", coded=True)
NOTE_ID = Column("note_id", "text", "The note's id")
NOTE_DATE = Column("note_date", "date", "The note's date")
START = Column("start", "integer", "Where the passage starts in the note, in characters from 0")
END = Column("end", "integer", "Where the passage ends, excluded")
STATUS = Column(
    "status", "text", "The patient's result", True, ("event", "no_event", "excluded", "incomplete")
)
FOLLOW_UP = Column("follow_up_days", "integer", "Days from the index date to the last day observed")
VERSION = Column("protocol_version", "integer", "The version of the outcome's protocol")
INHERITED = Column("inherited", "integer", "1 if the verdict was given on a copy of the passage")
MATCHED_SET = Column("matched_set", "integer", "The same for a case and its controls")
USER = Column("user", "text", "The person's account name", coded=True)


def dictionary(columns: Iterable[Column]) -> Sheet:
    rows = [(c.name, c.kind, c.meaning, ", ".join(c.choices)) for c in columns]
    return Sheet(
        [Column(name, "text", "") for name in ("column", "type", "meaning", "values")], rows
    )


def unused_name(name: str, columns: Iterable[Column], mark: str = "_imported") -> str:
    """For a user's column whose name one of ours has."""
    taken = {column.name for column in columns}
    while name in taken:
        name += mark
    return name
