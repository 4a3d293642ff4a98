"""Notes that are files of their own, listed in an index table."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath

from studies.importing import limits
from studies.importing.fields import NOTE_ID_NAMES
from studies.importing.files import File
from studies.importing.markup import Unreadable, decoded, plain_text
from studies.importing.tables import Row, Table
from studies.refusal import Refusal
from studies.wording import count

_HTML = (".html", ".htm")
DOCUMENT_SUFFIXES = (".rtf", *_HTML, ".pdf", ".doc", ".docx")
_ENDINGS = (".txt", *DOCUMENT_SUFFIXES)
_FILE_COLUMNS = "file file_name filename path file_path text_file note_file document".split()  # noqa: SIM905


class Documents:
    """Finds a file by its path, its name, or its name without the ending, in any case."""

    def __init__(self, files: list[File]) -> None:
        self._files = files
        self._by_name: defaultdict[str, list[File]] = defaultdict(list)
        for file in files:
            path = PurePosixPath(file.name.casefold())
            for name in {str(path), path.name, path.stem}:
                self._by_name[name].append(file)
        self._listed: set[str] = set()

    def _find(self, index: Table, cell: str) -> File | None:
        path = PurePosixPath(cell.strip().replace("\\", "/").casefold())
        beside = PurePosixPath(index.name.casefold()).parent / path
        found = (self._by_name.get(str(name), []) for name in (beside, path, path.name))
        return next((files[0] for files in found if len(files) == 1), None)

    def column_in(self, table: Table) -> int | None:
        """The column that names the files, if the table is an index."""
        if table.position("text", "note_text") is not None:
            return None
        top = [cells for _, cells in islice(table.rows(), 5)]
        found = {
            n: [cells[n] for cells in top if len(cells) > n and self._find(table, cells[n])]
            for n in range(len(table.headings))
        }
        named = table.position(*_FILE_COLUMNS), table.position("note_id", *NOTE_ID_NAMES.split())

        def merit(n: int) -> tuple[bool, bool, bool, int]:
            # Ids that happen to be other notes' file names must not win over the real names.
            has_endings = any(cell.strip().lower().endswith(_ENDINGS) for cell in found[n])
            return has_endings, n == named[0], n == named[1], len(found[n])

        return max((n for n in found if found[n]), key=merit, default=None)

    def with_text(self, index: Table, column: int) -> Table:
        def rows() -> Iterator[Row]:
            for number, cells in index.rows():
                if len(cells) != len(index.headings) or not any(cells):
                    yield number, cells  # the checks of any row deal with it
                    continue
                file = self._find(index, cells[column])
                if file is None:
                    raise Refusal(
                        f"Row {number:,}, column '{index.headings[column]}': "
                        "no file has this name, or several do."
                    )
                self._listed.add(file.name)
                yield number, [*_content(file), *cells]

        return replace(
            index,
            headings=["text", "unreadable", *index.headings],
            rows=rows,
            layout="Text files with an index",
        )

    def refuse_unlisted(self) -> None:
        """Nobody can say whose notes they are, and their patients would look fully screened."""
        notes = (f for f in self._files if "readme" not in f.name.lower())
        if unlisted := [file.place for file in notes if file.name not in self._listed]:
            raise Refusal(
                f"The index does not list {count(len(unlisted), 'file')}, such as {unlisted[0]}. "
                "Add them to the index, or take them out."
            )


def _content(file: File) -> tuple[str, str]:
    with file.open() as stream:
        data = stream.read(limits.MAX_RECORD_BYTES + 1)
    if len(data) > limits.MAX_RECORD_BYTES:
        most = limits.in_words(limits.MAX_RECORD_BYTES)
        raise Refusal(f"The note in {file.place} is over {most}, the limit.")
    try:
        return plain_text(decoded(data), is_html=file.suffix in _HTML), ""
    except Unreadable as reason:
        return "", str(reason)
