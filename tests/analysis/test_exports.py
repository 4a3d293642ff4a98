import json

import pytest
from click.testing import CliRunner

from analysis.arms import usual_control
from analysis.exports.tables import TABLES
from chartsift.cli import training
from tests.cast import day, from_csv


@pytest.fixture
def read(trial):
    trial.start(("00123", 4, "=1+1\n\nhospice yes"), ("@q", 2, "hospice"))
    ann = trial.member("ann")
    ann.answer(ann.take(), "unsure", comment="=cmd|' /C calc'!A0")
    ann.read_all()
    trial.resolve("yes")
    trial.draw("training", 2)
    ann.read_charts()
    trial.load(
        "codes",
        [["patient_id", "code_date", "system", "code"], ["00123", day(2), "ICD-9", "043.10"]],
    )
    trial.load("labels", [["note_id", "label"], ["N1", 1]])
    trial.find_a_cohort()
    return trial


def test_the_outcome_table_has_the_studys_own_ids(read):
    assert list(read.row("00123").items())[:8] == [
        ("patient_id", "00123"),
        ("outcome", "goc"),
        ("status", "event"),
        ("event_date", day(4)),
        ("days_to_event", "4"),
        ("follow_up_days", "30"),
        ("basis", "confirmed"),
        ("note_id", "N1"),
    ]


@pytest.mark.parametrize("name", TABLES)
def test_no_table_holds_an_arm_or_a_formula_and_each_export_is_logged(read, name):
    rows = read.export(name)
    assert rows
    assert "ARM_" not in json.dumps(rows)
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "@"))]
    assert json.loads(read.export("audit")[-2]["details"]) == {"table": name, "format": "csv"}


def test_the_audit_log_holds_no_patient_data(read):
    log = json.dumps(read.export("audit"))
    assert [word for word in ("00123", "1+1", "calc") if word in log] == []


def test_arms_come_only_with_a_logged_reason(read):
    admin = read.member("ada", "admin").browser
    form = {"table": "outcomes", "format": "csv", "unblinded": "on"}
    assert "give a reason" in admin.post("/studies/trial/exports/", form).text
    download = admin.post("/studies/trial/exports/", form | {"reason": "Final analysis"})
    assert [row["arm"] for row in from_csv(download.getvalue())] == ["ARM_A", "ARM_B"]
    [entry] = [row for row in read.export("audit") if row["action"] == "unblinded"]
    assert (entry["user"], json.loads(entry["details"])["reason"]) == ("ada", "Final analysis")


def spans(trial, name):
    return [(row["note_id"], row["start"], row["end"]) for row in trial.export(name)]


def test_passages_and_scores_share_their_offsets(read):
    expected = [("N1", "0", "4"), ("N1", "6", "17"), ("N2", "0", "7")]
    assert spans(read, "passages") == spans(read, "scores") == expected


def test_a_note_that_was_replaced_has_no_scores_or_mentions(trial):
    trial.roster("p")
    header = ["PAT_ID", "CONTACT_DATE", "NOTE_ID", "NOTE_CSN_ID", "LINE", "NOTE_TEXT"]
    first, second = ["p", day(1), "9", 1, 1, "Better.\n\n"], ["p", day(1), "9", 1, 2, "hospice"]
    trial.load("notes", [header, second])
    trial.open()
    trial.load("notes", [header, first, second])
    assert spans(trial, "scores") == spans(trial, "passages")
    assert spans(trial, "mentions") == spans(trial, "passages")[1:]


@pytest.mark.parametrize(
    ("other", "control"), [("0.5 mg", "Placebo"), ("+1", "0"), ("+1", "Arm 0")]
)
def test_a_zero_marks_the_control_arm_only_as_a_number_of_its_own(trial, other, control):
    rows = [["p", day(0), other], ["q", day(0), control]]
    trial.load("roster", [["patient_id", "index_date", "arm"], *rows])
    assert usual_control(trial.study) == control


def test_a_scorer_that_cannot_be_saved_leaves_the_earlier_file(trial, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "start_training", lambda **options: None)
    monkeypatch.setattr(training, "wait_for", lambda job: None)
    (file := tmp_path / "scorer.npz").write_bytes(b"earlier")
    done = CliRunner().invoke(training.train_command, ["trial", "--save", str(file)])
    assert "has no rules scorer" in str(done.exception)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"earlier"]
