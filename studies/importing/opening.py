"""Finding the tables in a file, a folder or an archive."""

import re
from contextlib import ExitStack
from dataclasses import dataclass, field

from studies.importing import limits
from studies.importing.files import File
from studies.importing.readers.delimited import read_delimited
from studies.importing.readers.epic import join_epic
from studies.importing.readers.fhir import is_fhir, read_fhir
from studies.importing.readers.json_lines import objects_of, read_json_lines
from studies.importing.readers.text_files import DOCUMENT_SUFFIXES, Documents
from studies.importing.tables import IsKnown, Table
from studies.refusal import Refusal, about

_JSON = (".jsonl", ".ndjson", ".json")
_DELIMITED = (".csv", ".tsv", ".tab", ".psv", ".dat")
_TABLE_SUFFIXES = (*_DELIMITED, *_JSON, ".xlsx", ".xlsm", ".xls", ".parquet")
_HARMLESS = re.compile(
    r"(?i)readme|licen[cs]e|(?:md5|sha\d+)sums|_success$|\.(?:md|log|sql|crc|md5|sha\d+|py|r|toml)$"
)
_CANNOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old Excel file, or one with a password. Save it as .xlsx without one",
    b"%PDF": "a PDF. Chartsift reads tables: CSV, XLSX, Parquet and JSON Lines",
    b"7z\xbc\xaf": "a 7-Zip archive. Unpack it, or make it a ZIP",
}


def _label(file: File) -> str:
    """A table such as HNO_INFO.tsv goes by its name. Any other name may be a patient's."""
    is_no_note = file.suffix in _TABLE_SUFFIXES or _HARMLESS.search(file.name)
    return file.name if is_no_note and not re.search(r"\d", file.name) else file.place


@dataclass
class Opener:
    content: str
    is_known: IsKnown
    # Whether the start of each file will do, as for a preview.
    glance: bool
    stack: ExitStack
    documents: Documents | None = None
    table_files: list[File] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    def tables(self, files: list[File]) -> list[Table]:
        if len(files) == 1:
            self.table_files = files
            return self._read(files[0])
        tables = self._read_all([file for file in files if file.suffix in _TABLE_SUFFIXES])
        others = [file for file in files if file.suffix not in _TABLE_SUFFIXES]
        if self.content == "notes" and others:
            named_index = [f for f in others if re.search(r"(^|/)index\.txt$", f.name.lower())]
            tables += self._read_all(named_index)
            others = [file for file in others if file not in named_index]
            documents = Documents(others)
            columns = [documents.column_in(table) for table in tables]
            if any(column is not None for column in columns):
                self.documents = documents
                pairs = zip(tables, columns, strict=True)
                return [t if n is None else documents.with_text(t, n) for t, n in pairs]
        tables += self._read_all(self._plain_tables(others))
        return join_epic(tables, self.is_known) if self.content == "notes" else tables

    def _plain_tables(self, files: list[File]) -> list[File]:
        """With no index, a .txt file is a table. So is a part with no ending, or a numbered one."""
        plain, unknown = [], []
        for file in files:
            if _HARMLESS.search(file.name):
                self.unread.append(_label(file))
            elif re.fullmatch(r"\.txt|\.?\d*", file.suffix):
                plain.append(file)
            elif file.suffix not in DOCUMENT_SUFFIXES:
                unknown.append(file)
            elif self.content == "notes":
                raise Refusal(
                    f"No index table names the documents here, such as {file.place}. Add a CSV "
                    "with the columns file, patient_id and note_date, or take the documents out."
                )
        if unknown:
            raise Refusal(
                f"{unknown[0].place} is of a kind that cannot be read. Convert it, or take it out."
            )
        return plain

    def _read_all(self, files: list[File]) -> list[Table]:
        tables = []
        for file in files:
            self.table_files.append(file)
            with about(f"{_label(file)}: "):
                tables += self._read(file)
        return tables

    def _read(self, file: File) -> list[Table]:
        tables = self._by_format(file, file.start())
        if any(len(table.headings) > limits.MAX_COLUMNS for table in tables):
            raise Refusal(f"There are over {limits.MAX_COLUMNS:,} columns, the limit.")
        for table in tables:
            table.label = _label(file) + table.name.removeprefix(file.name)
        return tables

    def _by_format(self, file: File, start: bytes) -> list[Table]:
        # These two libraries take a while to load, and most imports need neither.
        if start.startswith(b"PK\x03\x04"):
            from studies.importing.readers.workbook import read_workbook

            return read_workbook(file, self.is_known, self.stack)
        if start.startswith(b"PAR1"):
            from studies.importing.readers.parquet import read_parquet

            return [read_parquet(file)]
        for magic, words in _CANNOT_READ.items():
            if start.startswith(magic):
                raise Refusal(f"This is {words}.")
        if start[257:262] == b"ustar":
            raise Refusal("This is a tar archive. Unpack it, or make it a ZIP.")
        if file.suffix in _JSON or start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \r\n").startswith(b'{"'):
            objects = objects_of(file, glance=self.glance)
            if is_fhir(next(objects(), (0, {}))[1]):
                return [read_fhir(file.name, objects, self.content)]
            return [read_json_lines(file.name, objects, glance=self.glance)]
        return [read_delimited(file, self.is_known, glance=self.glance)]
