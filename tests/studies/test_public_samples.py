"""Public sample files, against what a plain reading of each gives."""

import base64
import csv
import gzip
import json

import pytest

from screening.text.passages import LONGEST, cut
from studies.importing.extract import Extract
from studies.models import NoteText
from studies.refusal import Refusal
from tests.cast import Trial, day


@pytest.fixture
def trial(db):
    return Trial(window_start=None, window_end=None)


def lines_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file if line.strip()]


def stored_texts():
    return sorted(NoteText.objects.values_list("text", flat=True))


@pytest.mark.parametrize(("folder", "notes"), [("fhir_bulk", 1215), ("fhir_small", 17)])
def test_fhir_notes(trial, samples, folder, notes):
    resources = [each for path in (samples / folder).iterdir() for each in lines_of(path)]
    attachments = [
        content["attachment"] for each in resources for content in each.get("content", [])
    ]
    attachments += [form for each in resources for form in each.get("presentedForm", [])]
    assert f"{notes:,} new notes" in trial.load("notes", samples / folder)
    assert stored_texts() == sorted(base64.b64decode(each["data"]).decode() for each in attachments)


def test_fhir_roster_and_codes(trial, samples):
    assert "13 new patients" in trial.load("roster", samples / "fhir_bulk")
    trial.load("codes", samples / "fhir_bulk")
    conditions = lines_of(samples / "fhir_bulk/Condition.000.ndjson.gz")
    assert {
        (f"Patient/{r['patient_id']}", r["code_date"], r["code"]) for r in trial.export("codes")
    } == {
        (c["subject"]["reference"], c["onsetDateTime"][:10], coding["code"])
        for c in conditions
        for coding in c["code"]["coding"]
    }


def test_omop(trial, samples):
    with pytest.raises(Refusal, match="month first or day first"):
        trial.load("notes", samples / "omop")
    assert "Read as OMOP NOTE" in trial.load("notes", samples / "omop", date_order="mdy")
    with (samples / "omop/medtext_ex2.csv").open(newline="") as file:
        rows = [*csv.DictReader(file), *lines_of(samples / "omop/allofus_note.jsonl")]
    assert stored_texts() == sorted(row["note_text"] for row in rows)


def test_files_that_hold_only_a_header_are_refused_as_such(trial, samples):
    paths = [*(samples / "layouts").iterdir(), *(samples / "omop").glob("*header.csv")]
    assert len(paths) == 7
    for path in paths:
        with pytest.raises(Refusal, match="a header but no rows"):
            trial.load("notes", path)


@pytest.mark.parametrize(
    ("names", "layout"),
    [
        (["cedars.header.csv"], "CEDARS"),
        (["mimic3_NOTEEVENTS.header.csv"], "MIMIC-III"),
        (["mimic4_note.header.csv"], "MIMIC-IV"),
        (["epic_HNO_INFO.header.tsv", "epic_HNO_PLAIN_TEXT.header.tsv"], "Epic"),
    ],
)
def test_those_headers_are_recognised_once_they_have_a_row(trial, samples, tmp_path, names, layout):
    def cell(name):
        if name.startswith(("delete", "iserror")):
            return ""
        return day(1) if any(part in name for part in ("date", "time", "dttm")) else "1"

    for name in names:
        header, separator = (
            (samples / "layouts" / name).read_text().strip(),
            "\t" if "tsv" in name else ",",
        )
        row = separator.join(map(cell, header.lower().split(separator)))
        (tmp_path / name).write_text(f"{header}\n{row}\n")
    if layout == "Epic":
        (tmp_path / "PAT_ENC.tsv").write_text("PAT_ID\tPAT_ENC_CSN_ID\n1\t1\n")
    assert f"Read as {layout}." in trial.load("notes", tmp_path)
    assert [
        (row["patient_id"], row["note_date"], row["text"]) for row in trial.export("notes")
    ] == [("1", day(1), "1")]


def test_csv_spectrum(samples):
    paths = list((samples / "csv_spectrum/csvs").iterdir())
    assert len(paths) == 11
    for path in paths:
        expected = json.loads(
            (samples / f"csv_spectrum/json/{path.stem}.json").read_text(encoding="utf-8")
        )
        with Extract(path, "notes") as extract:
            table = extract.parts[0].table
            assert [
                dict(zip(table.headings, cells, strict=True)) for _, cells in table.rows()
            ] == expected


def test_real_notes_are_cut_at_the_ends_of_sentences(samples):
    inside, at_an_end = 0, 0
    for note in lines_of(samples / "clinical_notes.jsonl.gz"):
        text = note["text"]
        for start, end in cut(text):
            assert end - start <= LONGEST
            if (
                text[end:].strip()
                and text[end : end + 40].partition(text[end:].split()[0])[0].count("\n") < 2
            ):
                inside += 1
                at_an_end += text[end - 1] in '.?!")'
    assert at_an_end / inside > 0.97
