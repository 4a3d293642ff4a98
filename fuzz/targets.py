from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fuzz import files, samples, texts
from fuzz.bundles import unzipped, zipped


class Target(NamedTuple):
    check: Callable[[bytes], bool]
    # The first is accepted as it is.
    samples: Callable[[], list[bytes]]


def _table(content: str) -> Target:
    return Target(
        partial(files.imported, content), lambda: [samples.TABLES[content], *samples.fhir()]
    )


def _in_archive(name: str, bundle: bytes) -> bool:
    return files.notes(name, zipped(bundle))


TARGETS = {
    "terms": Target(texts.terms, lambda: samples.TERMS),
    "criteria": Target(texts.criteria, lambda: samples.CRITERIA),
    "fields": Target(texts.fields, lambda: samples.FIELD_LINES),
    "dates": Target(texts.dates_and_numbers, lambda: samples.DATES),
    "markup": Target(texts.markup, lambda: [samples.HTML, samples.RTF]),
    "passages": Target(texts.passages, lambda: [samples.NOTE, b" ".join(samples.NOTE.split() * 9)]),
    "masking": Target(texts.masking, lambda: samples.MASKED),
    "delimited": Target(partial(files.notes, "notes.csv"), lambda: samples.DELIMITED),
    "json_lines": Target(partial(files.notes, "notes.jsonl"), lambda: samples.JSON_LINES),
    "fhir": Target(partial(files.notes, "notes.ndjson"), samples.fhir),
    "parquet": Target(partial(files.notes, "notes.parquet"), lambda: [samples.parquet()]),
    "archive": Target(partial(files.notes, "notes.zip"), lambda: samples.ARCHIVES),
    "epic": Target(partial(_in_archive, "notes.zip"), lambda: [samples.EPIC]),
    "text_files": Target(partial(_in_archive, "notes.zip"), lambda: [samples.INDEXED]),
    "workbook": Target(partial(_in_archive, "notes.xlsx"), lambda: [samples.workbook()]),
    **{content: _table(content) for content in samples.TABLES},
    "study_file": Target(files.study_file, lambda: [samples.STUDY]),
    "linear_model": Target(files.linear_model, lambda: [samples.linear_model()]),
    "backup": Target(
        lambda bundle: files.backup(zipped(bundle)), lambda: [unzipped(files.own_backup())]
    ),
    "backup_archive": Target(files.backup, lambda: [files.own_backup()]),
}
