import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from studies.importing.dates import readings
from studies.importing.records import Records
from studies.models import Note, Patient
from studies.refusal import Refusal
from tests.cast import as_csv, day

HEADER = ["patient_id", "note_id", "note_date", "text"]


def stored(trial, *names):
    return [tuple(row[name] for name in names) for row in trial.export("notes")]


def test_ids_are_text(trial):
    ids = ["00123", "123", "12345678901234567", "NA"]
    trial.roster(*ids)
    trial.notes(*[(each, 1, "well") for each in ids])
    assert [row["patient_id"] for row in trial.export("outcomes")] == ids


@pytest.mark.parametrize("roster_first", [True, False])
def test_ids_that_lost_their_zeros_are_refused_plainly(trial, roster_first):
    steps = [
        lambda: trial.roster("00123", "q"),
        lambda: trial.notes(("123", 1, "a"), ("q", 1, "b")),
    ]
    first, second = steps if roster_first else steps[::-1]
    first()
    with pytest.raises(Refusal, match="leading zeros"):
        second()


def test_one_bad_date_late_in_the_file_is_named_and_nothing_stays(trial):
    rows = [[f"p{n % 50}", f"N{n}", day(1), "SECRET"] for n in range(2, 9100)]
    rows[8998][2] = "SECRET 2021"
    with pytest.raises(Refusal, match="Row 9,000, column 'note_date'") as refusal:
        trial.load("notes", [HEADER, *rows])
    assert "SECRET" not in str(refusal.value)
    assert not Note.objects.exists()
    assert not Patient.objects.exists()


@pytest.mark.parametrize("header", [HEADER, ["patient_id", "serial", "note_date", "text"]])
def test_the_same_file_twice_doubles_nothing(trial, header):
    rows = [
        header,
        ["p", "N1", day(1), "one"],
        ["p", "N2", day(1), "two"],
        ["p", "N2", day(1), "two"],
    ]
    assert "2 new notes" in trial.load("notes", rows)
    assert "0 new notes" in trial.load("notes", rows)
    assert stored(trial, "text") == [("one",), ("two",)]


@pytest.mark.parametrize(
    "changed", [["p", "N1", day(1), "new"], ["q", "N1", day(1), "old"], ["p", "N1", day(2), "old"]]
)
def test_a_known_note_that_has_changed_is_refused(trial, changed):
    trial.notes(("p", 1, "old"))
    with pytest.raises(Refusal, match=r"Row 3, column 'note_id'.*already known"):
        trial.load("notes", [HEADER, ["p", "N2", day(1), "fine"], changed])
    assert stored(trial, "text") == [("old",)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_apostrophe_at_the_end_of_a_large_file_survives(trial, encoding):
    rows = [["p", f"N{n}", day(1), "plain " * 500] for n in range(800)]
    text = as_csv([HEADER, *rows, ["p", "last", day(1), "She’s\0well"]], quoting=1)
    trial.load("notes", text.encode(encoding))
    assert stored(trial, "text")[-1] == ("She’s well",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("patient_id,note_date,text\n", "no rows"),
        ("patient_id,text\np,SECRET\n", "no column for note_date"),
        ("p,2021-01-01,SECRET\n", "no column for patient_id"),
        ("mrn,pat_id,note_date,text\n1,2,2021-01-01,SECRET\n", "Both 'mrn' and 'pat_id'"),
        ("patient_id,note_date,text\np,2021-01-01,SECRET, and more\n", "Row 2 has 4 cells"),
        ("patient_id,note_date,text\np,2021-01-01\n", "Row 2 has 2 cells"),
        ('patient_id,note_date,text\np,2021-01-01,"SECRET', "Row 2 has a quotation mark"),
        ("patient_id,note_date,text\n,2021-01-01,SECRET\n", "Row 2, column 'patient_id'"),
        ("patient_id,note_date,text\n1.23457E+16,2021-01-01,SECRET\n", "rounded this id"),
        ("patient_id,note_date,text\np,,SECRET\n", "date is blank"),
        ("patient_id,note_date,text\np,2021-02-30,SECRET\n", "not a date"),
        ("patient_id,note_date,text\np,13/01/2021,a\np,01/13/2021,b\n", "Row 3.*another order"),
        ("patient_id,note_date,text\np,03/04/2021,SECRET\n", "month first or day first"),
        ("patient_id,note_date,text\np,2021-01-01," + "x" * 5_000_001, "5,000,000 characters"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(trial, content, message):
    with pytest.raises(Refusal, match=message) as refusal:
        trial.load("notes", content)
    assert "SECRET" not in str(refusal.value)


def test_a_later_row_settles_the_order_of_day_and_month(trial):
    trial.load("notes", "patient_id,note_date,text\np,03/04/2021,a\np,25/04/2021,b\n")
    trial.load("notes", "patient_id,note_date,text\np,03/04/2021,c\n", date_order="mdy")
    assert stored(trial, "note_date") == [("2021-04-03",), ("2021-04-25",), ("2021-03-04",)]


@pytest.mark.parametrize(
    "value",
    [
        *("2021-01-23", "2021/1/23", "20210123", "1/23/2021", "23.01.2021", "1/23/21", "44219"),
        *("23JAN2021", "23JAN2021:23:30:00", "23-Jan-21", "January 23rd, 2021", "44219.98"),
        *("2021-01-23T23:30:00-08:00", "2021-01-23 00:30:00.000Z", "1/23/2021 11:30 PM"),
        "Saturday, 23 January 2021",
    ],
)
def test_a_date_keeps_the_calendar_day_as_written(value):
    assert {found.isoformat() for found in readings(value).values()} == {"2021-01-23"}


def test_a_choice_of_column_beats_the_usual_names(trial):
    content = "patient_id,Chart No,Date,Note\nwrong,right,2021-01-01,a\n"
    trial.load("notes", content, columns={"patient_id": "chart no"})
    assert stored(trial, "patient_id", "text") == [("right", "a")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["p", day(0), ""], ["p", day(0), ""]], "Row 3.*also in row 2"),
        ([["p", "", ""]], "Row 2, column 'index_date'.*blank"),
        ([["p", day(5), day(4)]], "Row 2, column 'end_date'.*before the index date"),
    ],
)
def test_a_bad_roster_is_refused_whole(trial, rows, message):
    with pytest.raises(Refusal, match=message):
        trial.load("roster", [["patient_id", "index_date", "end_date"], *rows])
    assert not Patient.objects.exists()


def test_a_later_roster_keeps_patients_and_columns_that_it_leaves_out(trial):
    trial.roster("p", "q")
    codes = set(Patient.objects.values_list("code"))
    assert "Kept 1 patient" in trial.load("roster", [["patient_id", "site"], ["p", "North"]])
    rows = trial.export("outcomes", unblinded=True)
    assert [(row["arm"], row["site"]) for row in rows] == [("ARM_A", "North"), ("ARM_B", "")]
    assert set(Patient.objects.values_list("code")) == codes


@settings(max_examples=150)
@given(
    texts=st.lists(st.text("ab ,;|\t\"'\r\né’€", max_size=12), min_size=1, max_size=4),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    separator=st.sampled_from(",;\t|"),
    title=st.sampled_from([[], [["Extract of notes"], []]]),
    quoting=st.sampled_from([0, 1]),
)
def test_text_reads_back_the_same_in_every_dialect(
    tmp_path_factory, texts, encoding, separator, title, quoting
):
    rows = [
        *title,
        [" Patient ID", "NOTE_DATE", "Text "],
        *(["007", day(1), text] for text in texts),
    ]
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes(as_csv(rows, delimiter=separator, quoting=quoting).encode(encoding))
    read = [(record.id("patient_id"), record.text("text")) for record in Records(path, "notes")]
    assert read == [("007", text) for text in texts]
