import base64
import json
import random

import pytest

from studies.refusal import Refusal
from tests.cast import as_csv, day

TEXT = "We held a family meeting today, and she chose hospice care at home. " * 12


def notes_of(trial, *names):
    names = names or ("patient_id", "note_id", "note_date", "note_type", "text")
    return sorted(tuple(row[name] for name in names) for row in trial.export("notes"))


@pytest.mark.parametrize(
    ("layout", "content"),
    [
        (
            "OMOP NOTE",
            "note_id,person_id,note_date,note_datetime,note_type_concept_id,note_title,note_text\n"
            "9,7,2021-01-02,2021-01-02 10:00,1,Nursing,Well",
        ),
        (
            "MIMIC-III",
            "ROW_ID,SUBJECT_ID,HADM_ID,CHARTDATE,CHARTTIME,CATEGORY,ISERROR,TEXT\n"
            "9,7,1,2021-01-02,,Nursing,,Well\n10,7,1,2021-01-02,,Nursing,1,Wrong",
        ),
        (
            "MIMIC-IV",
            "note_id,subject_id,note_type,note_seq,charttime,storetime,text\n"
            "9,7,Nursing,4,2021-01-02 00:00:00,2021-01-09 10:00:00,Well",
        ),
    ],
)
def test_a_known_layout_needs_no_help(trial, layout, content):
    assert f"Read as {layout}." in trial.load("notes", content)
    assert notes_of(trial) == [("7", "9", "2021-01-02", "Nursing", "Well")]


def shuffled(rows):
    return random.Random(1).sample(rows, len(rows))


@pytest.mark.parametrize("width", [7, 60, 250])
def test_rows_cut_inside_words_join_exactly_in_any_order(trial, width):
    rows = [
        ["7", f"t{n}", TEXT[n : n + width], day(1), "9", n // width + 1]
        for n in range(0, len(TEXT), width)
    ]
    header = ["patient_id", "text_id", "text", "text_date", "doc_id", "text_sequence"]
    assert "Read as CEDARS" in trial.load("notes", [header, *shuffled(rows)])
    assert notes_of(trial, "note_id", "text") == [("9", TEXT)]


EPIC = ["PAT_ID", "CONTACT_DATE", "NOTE_ID", "NOTE_CSN_ID", "LINE", "NOTE_TEXT"]


def test_rows_that_lost_the_space_between_them_do_not_run_together(trial):
    lines = [(2, "meeting was held"), (1, "A family"), (3, "today.")]
    trial.load("notes", [EPIC, *(["7", day(1), "9", "1", *line] for line in lines)])
    assert notes_of(trial, "text") == [("A family\nmeeting was held\ntoday.",)]


def test_an_amended_note_loses_no_text_and_one_with_a_line_missing_is_unreadable(trial):
    rows = [
        ("9", 1, 1, "Draft."),
        ("9", 2, 1, "Draft. Final."),
        ("9", 10, 1, "Addendum."),
        ("8", 3, 2, "end"),
    ]
    trial.load("notes", [EPIC, *(["7", day(1), *row] for row in shuffled(rows))])
    assert notes_of(trial, "note_id", "text", "unreadable") == [
        ("8", "end", "some of its lines are missing"),
        ("9", "Draft. Final.\n\nAddendum.", ""),
    ]


@pytest.mark.parametrize(
    ("row", "message"), [(["6", 2, "b"], "two patients"), (["7", 1, "b"], "with other text")]
)
def test_rows_of_one_note_that_disagree_are_refused(trial, row, message):
    rows = [[patient, day(1), "9", 1, *rest] for patient, *rest in (["7", 1, "a"], row)]
    with pytest.raises(Refusal, match=f"Row 3.*{message}"):
        trial.load("notes", [EPIC, *rows])


def test_indented_lines_do_not_make_the_others_run_together(trial):
    lines = ["Meds:", "  aspirin", "She wants", "hospice"]
    trial.load(
        "notes", [EPIC, *(["7", day(1), "9", 1, n, line] for n, line in enumerate(lines, 1))]
    )
    assert notes_of(trial, "text")[0][0].split() == " ".join(lines).split()


def test_an_addendum_keeps_its_own_date_and_each_rtf_version_its_text(trial):
    rows = [[1, 1, r"{\rtf1 Seen.}"], [1, 2, r"{\rtf1 Seen. Well.}"], [45, 3, "Hospice."]]
    trial.load(
        "notes",
        [EPIC, *(["7", day(number), "9", version, 1, text] for number, version, text in rows)],
    )
    assert notes_of(trial, "note_id", "note_date", "text") == [
        ("9", day(1), "Seen. Well."),
        ("9/3", day(45), "Hospice."),
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_note_divided_between_two_imports_is_refused(trial, order):
    first, second = [["7", day(1), "9", 1, 1, "Seen."], ["7", day(1), "9", 1, 2, "Hospice."]][
        ::order
    ]
    trial.load("notes", [EPIC, first])
    with pytest.raises(Refusal, match="must come in one import"):
        trial.load("notes", [EPIC, second])


def test_epics_tables_are_joined(trial, tmp_path):
    def write(name, *rows):
        (tmp_path / f"{name}.tsv").write_text(as_csv(rows, delimiter="\t"), newline="")

    info = [
        "NOTE_ID",
        "PAT_ENC_CSN_ID",
        "IP_NOTE_TYPE_C_NAME",
        "CREATE_INSTANT_DTTM",
        "DELETE_INSTANT_DTTM",
        "DATE_OF_SERVIC_DTTM",
    ]
    made = "1/23/2021 9:00:00 AM"
    write(
        "HNO_INFO",
        info,
        [1, 50, "Progress", made, "", "1/22/2021 12:00:00 AM"],
        [2, 50, "", made, made, ""],
        [3, 51, "", made, "", ""],
    )
    write(
        "HNO_PLAIN_TEXT",
        ["NOTE_CSN_ID", "LINE", "NOTE_ID", "NOTE_TEXT"],
        [5, 2, 1, "two"],
        [6, 1, 2, "gone"],
        [5, 1, 1, "one "],
    )
    with pytest.raises(Refusal, match="PAT_ENC for the patients"):
        trial.load("notes", tmp_path)
    write(
        "PAT_ENC", ["PAT_ID", "PAT_ENC_CSN_ID", "CONTACT_DATE"], ["Z1", 50, made], ["Z2", 51, made]
    )
    summary = trial.load("notes", tmp_path)
    assert "deleted notes, left out: 1" in summary
    assert "Unreadable (no lines in the text table): 1" in summary
    assert notes_of(trial) == [
        ("Z1", "1", "2021-01-22", "Progress", "one two"),
        ("Z2", "3", "2021-01-23", "", ""),
    ]


def attachment(content, kind="text/plain"):
    data = content.encode() if isinstance(content, str) else content
    return {"contentType": kind, "data": base64.b64encode(data).decode()}


def document(name, *attachments, **more):
    return {
        "resourceType": "DocumentReference",
        "id": name,
        "status": "superseded",
        "subject": {"reference": f"Patient/{name}"},
        "date": "2021-01-02T23:30:00-08:00",
        "content": [{"attachment": each} for each in attachments],
    } | more


def ndjson(*resources):
    return "\n".join(map(json.dumps, resources))


LINK = {"contentType": "application/pdf", "url": "Binary/1"}


def test_fhir_attachments_give_their_text(trial):
    report = {
        "resourceType": "DiagnosticReport",
        "id": "html",
        "subject": {"reference": "https://example.org/fhir/Patient/dx/_history/2"},
        "effectiveDateTime": "2021-01-02",
    }
    export = ndjson(
        document("latin", attachment("café".encode("latin-1"), "text/plain; charset=ISO-8859-1")),
        document("html", LINK, attachment("<div>a</div><div>b</div>", "text/html")),
        document("rtf", attachment(r"{\rtf1 a\par b}", "application/rtf")),
        document(
            "pages", attachment("one"), attachment("<p>one two</p>", "text/html"), attachment("two")
        ),
        document("wrong", attachment("x"), status="entered-in-error"),
        document("wrong2", attachment("x"), docStatus="entered-in-error"),
        report | {"conclusion": "Normal"},
        report | {"id": "lab"},
        {"resourceType": "Encounter", "id": "e"},
    )
    summary = trial.load("notes", export, name="a.ndjson")
    assert "Entered in error, and left out: 2" in summary
    assert "in another format too: 1" in summary
    assert notes_of(trial, "patient_id", "note_date", "text") == [
        (name, "2021-01-02", text)
        for name, text in [
            ("dx", "Normal"),
            ("html", "a\nb"),
            ("latin", "café"),
            ("pages", "one\n\ntwo"),
            ("rtf", "a\nb"),
        ]
    ]


@pytest.mark.parametrize(
    ("attachments", "reason"),
    [
        ([LINK], "only a link"),
        ([attachment("%PDF-1", "application/pdf")], "not text, HTML or RTF"),
        ([{"contentType": "text/plain", "data": "a!"}], "damaged base64"),
        ([attachment("Page one"), {"contentType": "text/plain", "url": "Binary/2"}], "only a link"),
        ([], "no content"),
        ([attachment("<img src=scan.png>", "text/html")], "only a picture"),
        ([attachment("hospice".encode("utf-16-le"))], "not text, HTML or RTF"),
        ([attachment("See attached scan."), LINK], "only a link"),
    ],
)
def test_a_patient_with_an_unread_note_is_incomplete_until_its_text_comes(
    trial, attachments, reason
):
    trial.roster("p", "q")
    export = ndjson(document("p", *attachments), document("q", attachment("hospice")))
    assert f"Unreadable ({reason}): 1" in trial.load("notes", export, name="a.ndjson")
    assert "0 new notes" in trial.load("notes", export, name="a.ndjson")
    trial.open()
    ann = trial.member("ann")
    ann.read_all()
    assert trial.result("p") == ("incomplete", "unreadable")
    trial.load(
        "notes",
        [
            ["patient_id", "note_id", "note_date", "text"],
            ["p", "p", day(1), "Page one. See attached scan. hospice yes"],
        ],
    )
    ann.read_all()
    assert trial.result("p") == ("event", day(1))
    assert "0 new notes" in trial.load("notes", export, name="a.ndjson")
    assert len(trial.export("notes")) == 2


def test_fhir_gives_a_roster_and_codes(trial):
    trial.change(window_start=None, window_end=None)
    condition = {
        "resourceType": "Condition",
        "subject": {"reference": "Patient/p"},
        "recordedDate": "2021-01-02",
        "code": {"coding": [{"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": "J45"}]},
    }
    wrong = {
        "verificationStatus": {"coding": [{"code": "entered-in-error"}]},
        "recordedDate": "2020-01-02",
    }
    export = ndjson(
        {"resourceType": "Patient", "id": "p", "gender": "female"}, condition, condition | wrong
    )
    trial.load("roster", export, name="a.ndjson")
    trial.load("codes", export, name="a.ndjson")
    assert [(row["code"], row["gender"]) for row in trial.export("codes", unblinded=True)] == [
        ("J45", "female")
    ]
    with pytest.raises(Refusal, match="no DocumentReference or DiagnosticReport resources"):
        trial.load("notes", export, name="a.ndjson")
