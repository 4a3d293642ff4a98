"""Each format, read by a library that did not write it, against the CSV."""

import io
import json
import re
from datetime import date, datetime

import duckdb
import pyreadstat
import pytest
from python_calamine import CalamineWorkbook

from abstraction.drafts import save_outcome
from analysis.exports.formats import xlsx
from analysis.exports.tables import TABLES, Export, export_dictionary, export_table
from studies.models import Outcome
from studies.refusal import Refusal
from tests.cast import Trial, day, from_csv

IDS = ["00123", "12345678901234567", "-12", "=1+1"]
LONG = "😀 hospice\r\n" * 7000


@pytest.fixture
def read(trial):
    header = [
        "patient_id",
        "index_date",
        "arm",
        "If",
        "A very long name for a column of the roster",
        "2nd",
    ]
    trial.load("roster", [header, *([each, day(0), "B", "x", "", "007"] for each in IDS)])
    texts = ["hospice yes", "=SUM(A1) hospice\r\n_x000D_ é\x0b ", "<r>hospice &</r>", " "]
    trial.notes(*[(patient, 3, text) for patient, text in zip(IDS, texts, strict=True)])
    trial.load(
        "codes", [["patient_id", "code_date", "system", "code"], ["00123", day(-5), "9", "043.10"]]
    )
    trial.load("labels", [["patient_id", "label", "onset_date"], ["00123", 1, day(2)]])
    trial.open()
    ann = trial.member("ann")
    ann.answer(ann.take(), "unsure", comment="@said 12 Main St", seconds=0.01)
    ann.read_all()
    trial.resolve("yes")
    trial.draw("training", 4)
    ann.read_charts()
    trial.find_a_cohort()
    return trial


def written(trial, folder, **options):
    export = Export(**options)
    with (path := folder / f"table.{export.format}").open("wb") as out:
        export_table(study=trial.study, export=export, out=out, by=None)
    return path


def described(trial, **options):
    export_dictionary(study=trial.study, export=Export(**options), out=(out := io.BytesIO()))
    return from_csv(out.getvalue())


def rows_in(path):
    if path.suffix == ".xlsx":
        return CalamineWorkbook.from_path(path).get_sheet_by_name("data").to_python()
    if path.suffix == ".dta":
        columns, _ = pyreadstat.read_dta(str(path), output_format="dict")
        return [list(columns), *map(list, zip(*columns.values(), strict=True))]
    found = duckdb.read_parquet(str(path))
    times = [
        name for name, kind in zip(found.columns, found.types, strict=True) if "TIME" in str(kind)
    ]
    chosen = (f'make_timestamp(epoch_us("{c}"))' if c in times else f'"{c}"' for c in found.columns)
    return [found.columns, *map(list, found.select(", ".join(chosen)).fetchall())]


def as_typed(cell, kind):
    if kind == "text":
        return re.sub(r"^'(?=\s*[=+\-@])", "", cell) or None
    parse = {"date": date.fromisoformat, "datetime": lambda text: datetime.fromisoformat(text[:-1])}
    return parse.get(kind, float)(cell) if cell else None


@pytest.mark.parametrize("extension", ["xlsx", "parquet", "dta"])
def test_every_table_equals_its_csv(read, tmp_path, extension):
    for table in TABLES:
        options = {"table": table, "unblinded": table == "outcomes"}
        expected = read.export(table, unblinded=options["unblinded"])
        columns = described(read, format=extension, **options)
        header, *rows = rows_in(written(read, tmp_path, format=extension, **options))
        assert header == [column["column"] for column in columns]
        assert all(column["meaning"] for column in columns)
        kinds = [column["type"] for column in columns]
        found = [[None if cell == "" or cell != cell else cell for cell in row] for row in rows]
        typed = [list(map(as_typed, row.values(), kinds)) for row in expected]
        if extension == "dta":  # its reader trims the ends of short texts
            found, typed = (
                [[c.rstrip() or None if isinstance(c, str) else c for c in row] for row in each]
                for each in (found, typed)
            )
        assert found[: len(found) - (table == "audit")] == typed
        assert typed


@pytest.mark.parametrize("extension", ["xlsx", "parquet", "dta"])
def test_an_empty_table_has_its_columns(trial, tmp_path, extension):
    assert (
        rows_in(written(trial, tmp_path, table="verdicts", format=extension))[0][0] == "verdict_id"
    )


@pytest.mark.parametrize("extension", ["xlsx", "parquet", "dta"])
def test_a_long_note_is_not_cut(trial, tmp_path, extension):
    trial.notes(("p", 1, "short"), ("p", 2, LONG))
    header, *rows = rows_in(written(trial, tmp_path, table="notes", format=extension))
    parts = [n for n, name in enumerate(header) if name.startswith("text")]
    assert ["".join(row[n] for n in parts) for row in rows] == ["short", LONG]


def test_rows_that_overflow_a_sheet_go_on_to_the_next(read, tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "ROWS", 3)
    book = CalamineWorkbook.from_path(written(read, tmp_path, table="outcomes", format="xlsx"))
    pages = [book.get_sheet_by_name(name).to_python()[1:] for name in ("data", "data 2")]
    assert [row[0] for page in pages for row in page] == sorted(IDS)


def test_the_redcap_file_has_a_record_for_each_patient_and_matches_its_dictionary(read):
    save_outcome(outcome=Outcome(study=read.study, key="2-nd", name="Second"), by=None)
    records, fields = (
        read.export("outcomes", redcap=True),
        described(read, table="outcomes", redcap=True),
    )
    names = [field["Variable / Field Name"] for field in fields]
    assert (list(records[0]), names[0], len(records), len(fields[0])) == (names, "record_id", 4, 18)
    assert all(re.fullmatch(r"[a-z][a-z0-9_]*", name) for name in names)
    record = next(each for each in records if each["record_id"] == "00123")
    assert (record["goc_status"], record["goc_event_date"], record["v_2_nd_status"]) == (
        "event",
        day(3),
        "incomplete",
    )
    for name, field in zip(names, fields, strict=True):
        if choices := field["Choices, Calculations, OR Slider Labels"]:
            assert {each[name] for each in records} <= {
                c.split(",")[0] for c in choices.split(" | ")
            }


def test_a_redcap_form_has_its_own_fields_and_none_is_named_as_its_status(db):
    trial = Trial(fields=["Minutes: number", "Complete: choice; of all, part"])
    save_outcome(outcome=Outcome(study=trial.study, key="bp", name="BP"), by=None)
    ann = trial.start(("p", 1, "hospice")).member("ann")
    ann.answer(ann.take(), "yes", fields={"minutes": 5, "complete": "part"})
    [record] = trial.export("outcomes", redcap=True)
    assert (float(record["goc_minutes"]), record["goc_complete_2"]) == (5, "part")
    assert record["bp_basis"] == "not_opened"
    assert not {"bp_minutes", "bp_complete_2", "goc_complete"} & set(record)


@pytest.mark.parametrize("table", TABLES)
def test_a_deidentified_table_has_no_ids_dates_or_text(read, table):
    if table in ("audit", "passages"):
        with pytest.raises(Refusal, match="little would be left"):
            read.export(table, deidentified=True)
        return
    rows = read.export(table, deidentified=True, unblinded=table == "outcomes")
    cells = {cell for row in rows for cell in row.values()}
    assert rows
    assert not cells & {*IDS, "N1", "N2", "N3", "007"}
    shown = json.dumps([row | {"term": ""} for row in rows])  # a term is the study's own word
    assert not re.search(r"\d{4}-\d\d-\d\d|hospice|Main St", shown)


def test_deidentified_tables_link_by_code_and_count_study_days(read):
    outcomes, notes = (read.export(table, deidentified=True) for table in ("outcomes", "notes"))
    codes = [row["patient_code"] for row in outcomes]
    assert codes == sorted(codes)
    event = next(row for row in outcomes if row["status"] == "event")
    [note] = [row for row in notes if row["note_code"] == event["note_code"]]
    assert (note["patient_code"], note["note_day"], event["days_to_event"]) == (
        event["patient_code"],
        "3",
        "3",
    )


def test_deidentified_rows_and_sets_do_not_keep_the_order_of_the_roster(trial):
    texts = ["hospice yes\n\nhospice again"] * 8 + ["knee"] * 4
    trial.start(*((f"p{n:02}", 1, text) for n, text in enumerate(texts))).member("ann")
    trial.find_a_cohort()
    for table in ("scores", "mentions"):
        rows = [(r["note_code"], int(r["start"])) for r in trial.export(table, deidentified=True)]
        assert rows == sorted(rows)
        assert len(rows) == len(trial.export(table))

    def sets(**options):
        found = {}
        for row in trial.export("matches", **options):
            found.setdefault(int(row["matched_set"]), []).append(row["patient_code"])
        return found

    assert sets(deidentified=True) == dict(enumerate(sorted(map(sorted, sets().values())), 1))


def test_a_deidentified_date_gets_a_name_of_its_own(db):
    trial = Trial(fields=["Visit date: date", "Visit day: number", "Validated on: date"])
    ann = trial.start(("p", 9, "hospice")).member("ann")
    given = {"visit_date": day(2), "visit_day": 7, "validated_on": day(3)}
    ann.answer(ann.take(), "yes", fields=given)
    [row] = trial.export("outcomes", deidentified=True)
    found = {name: float(cell) for name, cell in row.items() if name.startswith("v")}
    assert found == {"visit_day_from_date": 2, "visit_day": 7, "validated_on": 3}


@pytest.mark.parametrize(("window", "whole"), [((0, 30), "30"), ((None, None), "")])
def test_deidentified_follow_up_does_not_give_the_index_date(db, window, whole):
    trial = Trial(study={"data_through": day(30)}, window_start=window[0], window_end=window[1])
    dates = {"whole": (0, ""), "left": (20, day(25)), "open": (20, ""), "event": (21, "")}
    rows = [[patient, day(start), end] for patient, (start, end) in dates.items()]
    trial.load("roster", [["patient_id", "index_date", "end_date"], *rows])
    trial.notes(("event", 22, "hospice yes"))
    trial.open()
    trial.member("ann").read_all()
    ids = dict(trial.study.patients.values_list("code", "external_id"))
    rows = trial.export("outcomes", deidentified=True)
    found = {ids[row["patient_code"]]: row["follow_up_days"] for row in rows}
    assert found == {"whole": whole, "left": "5", "open": "", "event": ""}
    assert trial.row("open")["follow_up_days"] == "10"
