"""The same notes, however they are saved."""

import gzip
import io
import json
import zipfile
from datetime import date, datetime, timedelta, timezone

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from studies.importing import limits
from studies.importing.extract import Extract
from studies.importing.markup import plain_text
from studies.refusal import Refusal
from tests.cast import as_csv, day

NAMES = ["patient_id", "note_date", "text"]
DATE_STYLES = {
    "iso": date.isoformat,
    "iso with a time": lambda d: f"{d}T23:30:00-08:00",
    "us": lambda d: f"{d.month}/{d.day}/{d.year} 11:30 PM",
    "european": lambda d: d.strftime("%d.%m.%Y"),
    "sas": lambda d: d.strftime("%d%b%Y").upper(),
    "excel": lambda d: str((d - date(1899, 12, 30)).days),
}


def workbook(sheets, **formats):
    out = io.BytesIO()
    with xlsxwriter.Workbook(
        out,
        {"default_date_format": "m/d/yy", "strings_to_formulas": False, "strings_to_urls": False},
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for column, shown in formats.items():
                sheet.set_column(f"{column}:{column}", None, book.add_format({"num_format": shown}))
            for n, row in enumerate(rows):
                sheet.write_row(n, 0, row)
    return out.getvalue()


def as_openpyxl_saves(rows, hidden_copy=False):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    if hidden_copy:
        book.copy_worksheet(book.active).sheet_state = "hidden"
    book.save(out)
    return out.getvalue()


def parquet(columns):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out)
    return out.getvalue()


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def read(folder, name, content, *fields, kind="notes"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with Extract(folder / name, kind) as extract:
        if fields:
            return [tuple(map(record.text, fields)) for record in extract.records()]
        return list(
            extract.read(lambda r: (r.id("patient_id"), r.date("note_date"), r.text("text")))
        )


@st.composite
def saved(draw, notes):
    """A file's name and content."""
    kind = draw(st.sampled_from(["csv", "csv", "jsonl", "xlsx", "parquet"]))
    style = DATE_STYLES[draw(st.sampled_from(list(DATE_STYLES)))]
    header = draw(st.sampled_from([NAMES, [" MRN", "Note Date ", "NOTE_TEXT"]]))
    rows = [[patient, style(written), text] for patient, written, text in notes]
    top = draw(st.sampled_from([[], [["Notes, by patient"], [], ["Run on", "2021-05-06"]]]))
    margin, blank = draw(st.sampled_from([[], [""]])), draw(st.sampled_from([[], [["", "", ""]]]))
    laid_out = [*top, *([*margin, *row, *margin] for row in [header, *blank, *rows, *blank])]
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    if kind == "csv":
        dialect = {
            "delimiter": draw(st.sampled_from(",;\t|")),
            "quoting": draw(st.sampled_from([0, 1])),
        }
        ending = draw(st.sampled_from(["\r\n", "\n", "\r"]))
        content = "".join(as_csv([row], **dialect)[:-2] + ending for row in laid_out).encode(
            encoding
        )
    elif kind == "jsonl":
        lines = (
            json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) for row in rows
        )
        content = "\r\n".join(lines).encode(encoding)
    elif kind == "xlsx":
        content = workbook({"Sheet1": laid_out})
    else:
        content = parquet(dict(zip(header, map(list, zip(*rows, strict=True)), strict=True)))
    name = f"notes.{kind}"
    if draw(st.booleans()):
        name, content = f"{name}.gz", gzip.compress(content)
    if draw(st.booleans()):
        name, content = (
            "notes.zip",
            zipped({f"in/{name}": content, "__MACOSX/._x": "x", "README.md": "x"}),
        )
    return name, content


NOTES = st.lists(
    st.tuples(
        st.sampled_from(["007", "7", "NA", "12345678901234567", "a-1"]),
        st.dates(date(1990, 1, 1), date(2030, 1, 1)),
        st.text("ab1 ,;|\t\"'\r\né’€=_", max_size=14),
    ),
    max_size=4,
)


@settings(max_examples=500)
@given(NOTES, st.data())
def test_notes_read_back_the_same_in_every_format_and_dialect(tmp_path_factory, notes, data):
    notes = [*notes, ("p", date(2021, 1, 23), "This date settles the order.")]
    assert read(tmp_path_factory.getbasetemp(), *data.draw(saved(notes))) == notes


def test_typed_cells_give_ids_as_text_and_dates_as_written(tmp_path):
    late = datetime(2021, 1, 23, 23, 30)
    expected = [("123", late.date(), "5")]
    assert read(tmp_path, "a.xlsx", workbook({"S": [NAMES, [123, late, 5]]})) == expected
    zoned = pa.array(
        [late.replace(tzinfo=timezone(timedelta(hours=-8)))], pa.timestamp("ns", "-08:00")
    )
    assert (
        read(tmp_path, "a.parquet", parquet(dict(zip(NAMES, [[123.0], zoned, ["5"]], strict=True))))
        == expected
    )
    line = '{"patient_id": 123456789012345678901, "note_date": 1611360000000, "text": "\\ud83d"}'
    assert read(tmp_path, "a.jsonl", line) == [("123456789012345678901", late.date(), "\ufffd")]


def test_zeros_that_a_sheet_shows_are_kept(tmp_path):
    assert (
        read(tmp_path, "a.xlsx", workbook({"S": [NAMES, [123, day(0), "a"]]}, A="00000"))[0][0]
        == "00123"
    )


def test_a_score_of_32_bits_keeps_its_printed_value(tmp_path):
    columns = {"note_id": ["n"], "start": [0], "end": [1], "score": pa.array([0.7], pa.float32())}
    assert read(tmp_path, "a.parquet", parquet(columns), "score", kind="scores") == [("0.7",)]


def test_a_file_as_typed_with_spaces_and_short_years(tmp_path):
    content = 'mrn, date, text\np, 25/03/21, "a, b"\np, 03/04/21, c'
    assert read(tmp_path, "a.csv", content) == [
        ("p", date(2021, 3, 25), "a, b"),
        ("p", date(2021, 4, 3), "c"),
    ]


def test_file_names_win_over_ids_that_look_like_them(tmp_path):
    index = f"note_id,mrn,date,txt\n1,p,{day(0)},2.txt\n2,q,{day(0)},1.txt"
    archive = zipped({"i.csv": index, "1.txt": "one", "2.txt": "two"})
    assert read(tmp_path, "a.zip", archive, "patient_id", "text") == [("p", "two"), ("q", "one")]


def test_tabs_with_no_quoting_keep_a_notes_quotation_marks(tmp_path):
    content = (
        f'patient_id\tnote_date\ttext\np\t{day(0)}\t"I am tired\np\t{day(0)}\t"No," she said\n'
    )
    assert read(tmp_path, "a.tsv", content, "text") == [('"I am tired',), ('"No," she said',)]


def test_a_workbook_gives_each_kind_its_own_sheet(trial):
    sheets = {
        "Read me": [["Made by the warehouse"]],
        "Patients": [["MRN", "Index date"], ["p", date(2021, 1, 1)]],
        "Sheet3": [NAMES, ["p", day(1), "a"], ["p", day(2), "b"]],
    }
    assert "1 new patient" in trial.load("roster", workbook(sheets), name="study.xlsx")
    summary = trial.load("notes", workbook(sheets), name="study.xlsx")
    assert "2 new notes" in summary
    assert "hold no notes: study.xlsx, sheet Patients" in summary


def test_a_folder_of_parts_is_one_import_with_one_date_order(trial, tmp_path):
    (tmp_path / "a.csv").write_text("patient_id,note_date,text\np,03/04/2021,a\n")
    (tmp_path / "b.txt").write_text("MRN|Date|Note\np|25/04/2021|b\n")
    trial.load("notes", tmp_path)
    assert [row["note_date"] for row in trial.export("notes")] == ["2021-04-03", "2021-04-25"]


@pytest.mark.parametrize(
    "index",
    [
        "file,mrn,date\nN1.TXT,p,{0}\nnotes\\N2.html,p,{0}\nN3.pdf,q,{0}",
        "note_id,mrn,date\nN1,p,{0}\nN2,p,{0}\nN3,q,{0}",
    ],
)
def test_text_files_come_with_an_index(trial, index):
    files = {
        "index.csv": index.format(day(1)),
        "notes/N1.txt": "She’s\r\nwell".encode("cp1252"),
        "notes/N2.html": "<p>Chose <b>hos</b>pice</p><p>Plan</p>",
        "notes/N3.pdf": "%PDF-1.4",
    }
    trial.roster("p", "q")
    assert "Unreadable (not text, HTML or RTF): 1" in trial.load(
        "notes", zipped(files), name="a.zip"
    )
    assert [row["text"] for row in trial.export("notes")] == [
        "She’s\r\nwell",
        "Chose hospice\n\nPlan",
        "",
    ]
    trial.open()
    assert trial.result("q") == ("incomplete", "unreadable")


GOOD = f"patient_id,note_date,text\np,{day(0)},a\n"
INDEX = f"file,patient_id,note_date\na.txt,p,{day(0)}\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.zip", zipped({"../a.csv": GOOD}), "leads outside"),
        ("a.zip", zipped({"a.csv": GOOD})[:60], "not a ZIP archive, or is cut short"),
        ("a.zip", zipped({"a.csv": GOOD, "b.zip": "x"}), "another ZIP"),
        (
            "a.zip",
            zipped({"a.csv": GOOD, "b.csv": GOOD.replace("text", "words")}),
            "b.csv: .*no column for text",
        ),
        ("a.zip", zipped({"a.csv": GOOD, "b.csv": GOOD.partition("\n")[2]}), "b.csv: .*no header"),
        ("a.zip", zipped({"a.csv": GOOD, "b.csv": GOOD + "p,soon,a"}), "b.csv: Row 3, column"),
        ("a.zip", zipped({"i.csv": INDEX, "a.txt": "a", "b.txt": "b"}), "does not list 1 file"),
        (
            "a.zip",
            zipped({"i.csv": f"{INDEX}../../b.txt,p,{day(0)}", "a.txt": "a"}),
            "Row 3.*no file has this name",
        ),
        (
            "a.zip",
            zipped({"a.txt": "Well.\nHome.", "b.txt": "Well.\nHome."}),
            "need an index table",
        ),
        ("a.zip", zipped({"a.csv": GOOD, "b.csv.bz2": "x"}), "file 2 of 2 .* is of a kind"),
        (
            "a.zip",
            zipped({"a.csv": GOOD, "procedures.csv": "mrn,done,report_text\np,1,a"}),
            "no column for note_date",
        ),
        (
            "a.csv",
            f"{GOOD}patient_id,note_date,text,note_type\np,{day(0)},b,c",
            "Row 3 has 4 cells",
        ),
        ("a.csv", "mrn,date,text\np,21/01/05,a\np,21/01/20,b", "day first or year first"),
        (
            "a.xlsx",
            workbook({"S": [NAMES, ["p", date(2021, 5, 1), "a"], ["p", "25/01/2021", "b"]]}),
            "swapped",
        ),
        ("a.xlsx", as_openpyxl_saves([NAMES, ["p", day(0), "=== NOTE ==="]]), "C2 is a formula"),
        (
            "a.xlsx",
            as_openpyxl_saves([NAMES, ["p", day(0), "a"]], hidden_copy=True),
            "is hidden, but holds notes",
        ),
        ("a.csv.gz", gzip.compress(GOOD.encode())[:-9], "damaged or cut short"),
        ("a.parquet", parquet({"text": ["a"]})[:-5], "Parquet file is damaged"),
        ("a.xlsx", zipped({"a": "b"}), "not an Excel workbook"),
        ("a.xlsx", workbook({"S": [NAMES, ["p", day(0), "x" * 32767]]}), "where Excel cuts"),
        ("a.xlsx", workbook({"S": [NAMES, [12345678901234567, day(0), "a"]]}), "rounded off"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "old Excel file"),
        ("a.json", '[{"text": "a"}]', "Line 1 is not one whole JSON object"),
        ("a.jsonl", '{"a":' * 5000, "Line 1 is not one whole JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_file_that_cannot_be_read_is_refused_for_the_true_reason(
    tmp_path, name, content, message
):
    with pytest.raises(Refusal, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"i.csv": INDEX, "a.txt": "a", "Smith.txt": "bb"}, "3 of 3 by name (.txt, 2 bytes)"),
        ({"i.csv": INDEX.replace("a.txt", "Smith"), "Smith.txt": "a" * 999}, "2 of 2"),
        ({"9.csv": GOOD, "10 Smith.pdf": "%PDF"}, "2 of 2 by name (.pdf, 4 bytes)"),
        ({"a.csv": GOOD, "note.Smith": "a"}, "2 of 2 by name (1 byte)"),
        ({"Smith.txt": "Well.\nHome.", "Young.txt": "Well.\nHome."}, "1 of 2"),
        ({"a.csv": GOOD, "Smith77.csv": GOOD + "p,soon,a"}, "2 of 2"),
        ({"a.csv": GOOD, "Smith77.csv": GOOD + 'p,"'}, "2 of 2"),
    ],
    ids=["unlisted", "too large", "no index", "unknown", "as a table", "bad row", "cut short"],
)
def test_a_file_that_may_be_named_for_a_patient_goes_by_its_position(
    tmp_path, monkeypatch, files, place
):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 900)
    with pytest.raises(Refusal) as refusal:
        read(tmp_path, "a.zip", zipped(files))
    assert f"file {place}" in str(refusal.value)
    assert "Smith" not in str(refusal.value)


def test_an_archive_in_a_folder_and_a_file_left_out_go_by_their_positions(trial, tmp_path):
    (tmp_path / "a.csv").write_text(GOOD)
    (tmp_path / "Smith.zip").write_text("cut")
    with pytest.raises(Refusal, match=r"^file 2 of 2 by name \(.zip, 3 bytes\) is not a ZIP"):
        trial.load("notes", tmp_path)
    (tmp_path / "Smith.zip").write_bytes(zipped({"77.log": "ok"}))
    assert "no notes: file 1 of 1 by name (.log, 2 bytes) in file 2 of 2" in trial.load(
        "notes", tmp_path
    )


@pytest.mark.parametrize("name", ["a.zip", "a.csv.gz"])
def test_what_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 5000)
    content = (
        zipped({"a.csv": GOOD * 500}) if name == "a.zip" else gzip.compress(GOOD.encode() * 500)
    )
    with pytest.raises(Refusal, match="the limit for one import"):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (
            "<html><title>x</title><style>p{}</style>a &amp; b<br>c<br><br>d<script>e</script>",
            "a & b\nc\n\nd",
        ),
        (
            "<html><table><tr><td>Code</td><td>DNR</td></tr><tr><td>b</td></tr></table>",
            "Code DNR\nb",
        ),
        ("<html>" + "<font>" * 5000 + "deep\n  down<pre>a\n  b</pre>", "deep down\n\na\n  b"),
        (r"{\rtf1\ansi She\'92s \b well\b0\par \u-10179?\u-8704?}", "She’s well\n😀"),
        ("<html>Na<low, wants hospice<br>ok", "Na<low, wants hospice\nok"),
        (r"{\rtf1 a}{\rtf1 b{\shp{\*\shpinst{\sp{\sn x}}{\shptxt  box}}}} c", "a\n\nb box\n\n c"),
        ("BP <b 120, <p> is text", "BP <b 120, <p> is text"),
    ],
    ids=range(7),
)
def test_a_documents_words_are_taken_from_its_markup(document, words):
    assert plain_text(document) == words
