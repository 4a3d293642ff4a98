from array import array

import pytest

from screening.models import NoteScores
from studies.importing.dates import readings
from studies.models import Code, FeatureRow, Import, Label, Note, NoteText, Outcome, Patient, Study
from studies.refusal import Refusal
from tests.cast import as_csv, day

HEADER = ["patient_id", "note_id", "note_date", "text"]


def stored(trial, *names):
    return [tuple(row[name] for name in names) for row in trial.export("notes")]


def test_more_features_than_one_table_holds_come_as_several(trial):
    def table(first, last):
        return [["patient_id", *(f"f{n}" for n in range(first, last))], ["p", *range(first, last)]]

    with pytest.raises(Refusal, match="over 2,000 columns"):
        trial.load("features", table(0, 2000))
    with pytest.raises(Refusal, match="at least one column of counts"):
        trial.load("features", [["patient_id", "label"], ["p", 1]])
    assert "1,999 features" in trial.load("features", table(0, 1999))
    assert "1,001 features" in trial.load("features", table(1999, 3000))


def test_a_blank_count_is_taken_as_0_and_counted(trial):
    summary = trial.load("features", [["patient_id", "a", "b", "c"], ["p", "NA", 0, "1,5"]])
    assert "Blank counts, taken as 0: 1." in summary
    assert list(array("f", bytes(FeatureRow.objects.get().packed))) == [0, 0, 1.5]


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


def test_so_are_ids_that_lost_their_zeros_in_only_some_rows(trial):
    trial.roster("00123")
    with pytest.raises(Refusal, match="leading zeros"):
        trial.notes(("00123", 1, "a"), ("123", 2, "b"))


def test_text_that_excel_damaged_is_unreadable(trial):
    trial.start(("p", 1, "#NAME?"), ("q", 1, "x" * 32767), ("r", 1, "hospice"))
    assert [trial.result(each)[1] for each in "pq"] == ["unreadable"] * 2


def test_a_database_clients_rule_and_row_count_are_left_out(trial):
    summary = trial.load(
        "notes", f"mrn|date|text\n---|----|----\np|{day(0)}|a\n\n(1 rows affected)\n"
    )
    assert "Rules and row counts, left out: 2" in summary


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
        ("p,2021-01-01,SECRET\n", "no header"),
        ("mrn,pat_id,note_date,text\n1,2,2021-01-01,SECRET\n", "Both 'mrn' and 'pat_id'"),
        ("patient_id,note_date,text\np,2021-01-01,SECRET, and more\n", "Row 2 has 4 cells"),
        ("patient_id,note_date,text,role\np,2021-01-01,SECRET, and more,\n", "Row 2 has 5 cells"),
        ("patient_id,note_date,text,role\np,2021-01-01,SECRET cut sh", "cut short"),
        ("patient_id,note_date,text\n#N/A,2021-01-01,SECRET\n", "id is blank"),
        ("patient_id,note_date,text\np,22314,SECRET\n", "not a date"),
        ("record_id,note_date,text\n1,2021-01-01,SECRET\n", "no column for patient_id"),
        (
            b"patient_id,note_date,text\np,2021-01-01,\xe2\x80\x99 \x92\n",
            "not text in one encoding",
        ),
        ("patient_id,note_date,text\np,2021-01-01\n", "Row 2 has 2 cells"),
        ('patient_id,note_date,text\np,2021-01-01,"SECRET', "Row 2 has a quotation mark"),
        ("patient_id,note_date,text\n,2021-01-01,SECRET\n", "Row 2, column 'patient_id'"),
        (
            "patient_id,note_date,text\n1.23457E+16,2021-01-01,SECRET\n",
            "rounded off its last digits",
        ),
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
    assert "kept from earlier rosters: 1" in trial.load(
        "roster", [["patient_id", "site"], ["p", "North"]]
    )
    rows = trial.export("outcomes", unblinded=True)
    assert [(row["arm"], row["site"]) for row in rows] == [("ARM_A", "North"), ("ARM_B", "")]
    assert set(Patient.objects.values_list("code")) == codes


def test_a_chosen_date_order_is_never_overruled(trial):
    with pytest.raises(Refusal, match=r"Row 3.*the one chosen \(month first\)"):
        trial.load(
            "notes", "patient_id,note_date,text\np,01/02/2021,a\np,13/04/2021,b\n", date_order="mdy"
        )


def test_several_bad_rows_are_named_at_once(trial):
    with pytest.raises(Refusal, match=r"(?s)Row 2, column 'note_date'.*Row 4, column 'patient_id'"):
        trial.load("notes", "patient_id,note_date,text\np,soon,a\np,2021-01-01,b\n,2021-01-01,c\n")


def test_a_mapping_is_remembered_for_the_same_columns(trial):
    columns = {"patient_id": "Who", "note_date": "Seen", "text": "Said"}
    trial.load("notes", "Who,Seen,Said\np,2021-01-01,a\n", columns=columns)
    assert "patient_id from 'WHO'" in trial.load("notes", "Said;WHO;Seen\nb;q;2021-01-02\n")
    assert stored(trial, "patient_id", "text") == [("p", "a"), ("q", "b")]


@pytest.mark.parametrize("content", ["roster", "notes", "codes", "labels", "scores"])
def test_a_dry_run_checks_and_stores_nothing(trial, content):
    trial.roster("p")
    trial.notes(("p", 1, "well"))
    header = (
        "patient_id,index_date,note_date,text,code_date,system,code,label,start,end,score,note_id"
    )
    who, note_id = ("q", "N2") if content in ("roster", "notes") else ("p", "N1")
    row = f"{who},{day(0)},{day(0)},a,{day(0)},ICD,1,1,0,2,0.5,{note_id}"

    def everything():
        models = (Patient, Note, NoteText, Code, Label, NoteScores, Import, Outcome, Study)
        return [list(model.objects.values()) for model in models]

    before = everything()
    assert "nothing was stored" in trial.load(content, f"{header}\n{row}\n", dry_run=True)
    assert everything() == before
    trial.load(content, f"{header}\n{row}\n")
    assert everything() != before


def test_an_import_says_what_came_in(trial):
    trial.roster("p", "q", "r")
    trial.notes(("p", 1, "same"), ("p", 1, "same"), ("p", 70, "late"), ("q", 1, " "))
    source = trial.study.imports.latest("id")
    assert source.report["over_time"] == [["2021-01", 3], ["2021-02", 0], ["2021-03", 1]]
    assert source.report["per_patient"][:2] == [["1", 1], ["2 to 5", 1]]
    for words in ("another id: 1", "no text: 1", "window of 'Goals': 1", "no notes so far: 1"):
        assert words in source.summary


def test_an_arm_never_comes_in_with_the_notes(trial):
    trial.load("roster", f"patient_id,index_date,grp\np,{day(0)},SECRET\n", columns={"arm": "grp"})
    trial.load("notes", f"patient_id,note_date,text,Grp,StudyArm\np,{day(0)},a,SECRET,SECRET\n")
    assert list(Note.objects.values_list("columns", flat=True)) == [{}]
    trial.load("notes", f"patient_id,note_date,text,odd_name\np,{day(0)},b,secret\n")
    assert "secret" not in str(trial.export("notes"))


def test_eligibility_by_a_column_that_rows_disagree_on_is_refused(trial):
    trial.roster("p")
    rows = [["p", day(1), "hospice", unit] for unit in ("ED", "ICU")]
    trial.load("notes", [["patient_id", "note_date", "text", "unit"], *rows])
    trial.change(eligible={"unit": ["ICU"]})
    with pytest.raises(Refusal, match="another value"):
        trial.open()


def test_codes_keep_their_zeros_and_are_not_doubled(trial):
    trial.roster("p")
    rows = [["MRN", "Dx Date", "Code Type", "ICD Code"], *[["p", day(1), "ICD-9", "043.10"]] * 2]
    assert "1 new code" in trial.load("codes", rows)
    assert "0 new codes" in trial.load("codes", rows)
    assert [(row["system"], row["code"]) for row in trial.export("codes")] == [("ICD-9", "043.10")]


def test_labels_are_for_patients_notes_or_passages(trial):
    trial.roster("p")
    trial.notes(("p", 1, "hospice"))
    header = ["label", "patient_id", "onset_date", "note_id", "start", "end"]
    rows = [
        ["1", "p", day(1), "", "", ""],
        ["FALSE", "", "", "N1", "", ""],
        ["1", "p", "", "N1", 0, 7],
    ]
    assert "3 new labels" in trial.load("labels", [header, *rows])
    assert "0 new labels" in trial.load("labels", [header, *rows])
    assert [(row["label"], row["end"]) for row in trial.export("labels")] == [
        ("1", ""),
        ("0", ""),
        ("1", "7"),
    ]
    for row, message in (
        [["0", "p", "", "", "", ""], "differently"],
        [["2", "p", "", "", "", ""], "1 or 0"],
        [["1", "x", "", "", "", ""], "of the study"],
    ):
        with pytest.raises(Refusal, match=message):
            trial.load("labels", [header, row])


@pytest.mark.parametrize(
    ("content", "table", "message"),
    [
        (
            "codes",
            "patient_id,code_date,system,code\np,2021-01-02,NULL,493",
            "name the code system",
        ),
        ("codes", "patient_id,code_date,system,code\np,2021-01-02,ICD-9-CM,NA", "code is blank"),
        ("features", 'patient_id,dose\np,"1,234.5"', "no mark between thousands"),
        ("scores", "note_id,start,end,score\nN1,0.002,5,1", "not a whole number"),
    ],
)
def test_a_cell_that_only_resembles_a_value_is_refused(trial, content, table, message):
    trial.notes(("p", 1, "hospice"))
    with pytest.raises(Refusal, match=message):
        trial.load(content, table)
