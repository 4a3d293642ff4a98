import pytest

from studies.refusal import Refusal
from tests.cast import Trial, day

HEADER = ["note_id", "start", "end", "score"]


@pytest.fixture
def scored(db):
    trial = Trial(terms=[], threshold=0.7)
    trial.roster("p", "q")
    trial.notes(("p", 1, "low😀 yes high"), ("q", 1, "nothing"))
    trial.load("scores", [HEADER, ["N1", 5, 13, 0.7], ["N1", 0, 4, 0.69999]])
    return trial


def test_the_teams_spans_are_read_and_an_unscored_note_is_never_a_no(scored):
    scored.open()
    assert [each["text"] for each in scored.member("ann").read_all()] == ["yes high"]
    assert scored.result("p") == ("event", day(1))
    assert scored.result("q") == ("incomplete", "unscreened")


def test_scores_for_more_notes_join_the_open_review(scored):
    scored.open()
    scored.load("scores", [HEADER, ["N2", 0, 7, 0.1]])
    assert scored.result("q") == ("no_event", "none_flagged")
    assert scored.protocol.version == 1


def test_other_scores_replace_the_earlier_ones_whole_in_a_new_version(scored):
    scored.load("scores", [HEADER, ["N2", 0, 7, 0.1]])
    scored.open()
    assert "the place of them all" in scored.load("scores", [HEADER, ["N2", 0, 7, 0.9]])
    assert scored.result("q") == ("no_event", "none_flagged")
    scored.open()
    assert [scored.result(p) for p in "pq"] == [
        ("incomplete", "unscreened"),
        ("incomplete", "unread"),
    ]


def test_exported_scores_come_back_in_and_double_nothing(scored):
    rows = scored.export("scores")
    assert [row["score"] for row in rows] == ["0.69999", "0.7"]
    assert "0 new notes" in scored.load("scores", [HEADER, *([r[n] for n in HEADER] for r in rows)])
    assert scored.export("scores") == rows


def test_a_threshold_that_flags_nothing_gets_a_message(scored):
    scored.change(threshold=0.9)
    with pytest.raises(Refusal, match=r"threshold of 0\.9 flags nothing"):
        scored.open()


def test_any_serves_a_patients_highest_score_first(scored):
    scored.change(stop="any", threshold=0.5)
    scored.notes(("p", 9, "later and likelier"))
    scored.load("scores", [HEADER, ["N3", 0, 18, 0.99]])
    scored.open()
    assert scored.member("ann").take()["text"] == "later and likelier"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["N9", 0, 1, 1], "Row 3, column 'note_id'"),
        (["N2", 0, 8, 1], "Row 3, column 'end': the note has only 7"),
        (["N2", 3, 3, 1], "Row 3, column 'end'"),
        (["N2", -1, 3, 1], "Row 3, column 'start'"),
        (["N2", 0, 3, "nan"], "Row 3, column 'score'"),
        (["N2", 0, 3, 1.5], "Row 3, column 'score'"),
        (["N2", 0, 3, ""], "Row 3, column 'score'"),
        (["N2", 0, 7, 0.3], "two scores for one passage"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_imported(scored, row, message):
    with pytest.raises(Refusal, match=message):
        scored.load("scores", [HEADER, ["N2", 0, 7, 0.2], row])
    assert len(scored.export("scores")) == 2
