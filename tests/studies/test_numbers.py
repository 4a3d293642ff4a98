"""A number is read as it was meant, or refused."""

import pytest

from studies.importing.extract import Extract
from studies.refusal import Refusal
from tests.cast import as_csv


def spans(folder, *rows):
    path = folder / "scores.csv"
    path.write_text(as_csv([["note_id", "start", "end", "score"], *(["N", *r, 1] for r in rows)]))
    with Extract(path, "scores") as extract:
        return list(extract.read(lambda record: record.span(10**7)))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([("2.000", "15.000"), ("0.000", "1.000")], [(2, 15), (0, 1)]),
        ([("2,000", "1500,000")], [(2, 1500)]),
        ([("2.000", "1,500.000")], [(2, 1500)]),
        ([("1.500,00", "2.000")], [(1500, 2000)]),
        ([("5", "2,000"), ("2,000", "2,150")], [(5, 2000), (2000, 2150)]),
        ([("2.000", "1.000.000")], [(2000, 10**6)]),
        ([("2\N{NO-BREAK SPACE}000", "3'000")], [(2000, 3000)]),
    ],
)
def test_the_other_offsets_show_what_a_mark_means(tmp_path, rows, expected):
    assert spans(tmp_path, *rows) == expected


def test_offsets_are_read_as_numpy_and_r_write_them(tmp_path):
    assert spans(tmp_path, (f"{2150:.18e}", "1e+05")) == [(2150, 100_000)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("0", "2.000")], "Row 2, column 'end': the point could mark thousands or decimals"),
        ([("2,000", "5,000")], "Row 2, column 'start': the comma could mark"),
        ([("0.000", "1.500")], "Row 2, column 'end': the point could mark"),
        ([("0", "1,200.500")], "not a whole number"),
        ([("0", "1.23E+03")], "may have lost its last digits"),
        ([("0", "1.25e+01")], "not a whole number"),
        ([("0", "1_0")], "not a whole number"),
    ],
)
def test_an_offset_in_doubt_is_refused(tmp_path, rows, message):
    with pytest.raises(Refusal, match=message):
        spans(tmp_path, *rows)


@pytest.mark.parametrize(
    ("content", "table", "column"),
    [
        ("features", "patient_id,visits\np,1_0", "visits"),
        ("labels", "patient_id,label\np,0_1", "label"),
        ("scores", "note_id,start,end,score\nN1,0,5,0_1", "score"),
    ],
)
def test_an_underscore_is_no_part_of_a_number(trial, content, table, column):
    trial.notes(("p", 1, "hospice"))
    with pytest.raises(Refusal, match=f"Row 2, column '{column}'"):
        trial.load(content, table)


def test_the_point_before_an_exponent_is_a_decimal_one(trial):
    assert "1 feature" in trial.load("features", "patient_id,visits\np,1.200E+03")
