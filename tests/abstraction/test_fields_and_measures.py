import re
from pathlib import Path

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from abstraction.adjudication import adjudicate
from abstraction.models import TimeEntry, Verdict
from abstraction.protocols import draft_protocol, fingerprint, start_opening
from analysis.measures import measure_yields
from chartsift.study_file import apply_study, apply_study_file, describe_study
from screening.runs import start_screening
from studies.details import fields_in
from studies.refusal import Refusal
from tests.cast import Trial, day

pytestmark = pytest.mark.django_db
EXAMPLE = Path(__file__).parents[2] / "examples" / "measures"
FIELDS = [
    "Event date: date",
    "Setting: choice; of clinic, home",
    "Minutes: number; from 1; optional",
    "Note id: text; optional",
]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"setting": "home"}, "Event date (event_date) is needed"),
        ({"event_date": day(-1), "setting": "home"}, f"from {day(0)} up to {day(9)}"),
        ({"event_date": day(10), "setting": "home"}, f"up to {day(9)}"),
        ({"event_date": "3/4/2021", "setting": "home"}, "like 2021-06-30"),
        ({"event_date": day(1), "setting": "ward"}, "one of: clinic, home"),
        ({"event_date": day(1), "setting": "home", "minutes": "nan"}, "is a number"),
        ({"event_date": day(1), "setting": "home", "minutes": "1_0"}, "is a number"),
        ({"event_date": day(1), "setting": "home", "minutes": 0}, "at least 1"),
        ({"event_date": day(1), "setting": "home", "minute": 5}, "no field 'minute'"),
    ],
)
def test_a_wrong_detail_stores_nothing_and_says_why(fields, message):
    trial = Trial(fields=FIELDS).start(("p", 9, "hospice"))
    ann = trial.member("ann")
    held = ann.take()
    assert message in ann.answer(held, "yes", fields=fields, expect=409)["detail"]
    assert (ann.take()["id"], trial.export("verdicts")) == (held["id"], [])


def test_an_entered_date_becomes_the_event_date_and_leaves_later_notes_open():
    trial = Trial(fields=FIELDS).start(("p", 5, "hospice"), ("p", 20, "hospice again"))
    ann = trial.member("ann")
    first = ann.take()
    assert first["note_date"] == day(5)
    later = ann.answer(first, "yes", fields={"event_date": day(5), "setting": "home"})["assignment"]
    assert trial.result("p") == ("incomplete", "unread")
    entered = {"event_date": day(2), "setting": "CLINIC", "minutes": "7.5", "note_id": "=x"}
    ann.answer(later, "yes", fields=entered)
    row = trial.row("p")
    names = ("event_date", "days_to_event", "note_id", "setting", "minutes", "note_id_entered")
    assert [row[name] for name in names] == [day(2), "2", "N2", "clinic", "7.5", "'=x"]
    assert "=x" not in str(trial.export("verdicts", deidentified=True))
    assert trial.export("outcomes", redcap=True)[0]["goc_setting"] == "clinic"

    trial.change(window_start=3)  # the entered date no longer counts, but the passage may hold more
    trial.open()
    assert (trial.result("p"), ann.take()["text"]) == (("incomplete", "unread"), "hospice again")


def test_readers_who_enter_different_values_disagree():
    trial = Trial(fields=FIELDS[:1], double_review=1).start(("p", 9, "hospice"))
    for number, person in enumerate([trial.member("ann"), trial.member("bob")], 1):
        person.answer(person.take(), "yes", fields={"event_date": day(number)})
    assert trial.result("p") == ("incomplete", "disputed")
    trial.resolve("yes", event_date=day(3))
    assert trial.result("p") == ("event", day(3))


def test_only_a_measure_has_exclusions_or_leaves_the_random_order(trial):
    ann = trial.start(("p", 1, "hospice")).member("ann")
    ann.answer(ann.take(), "exclude", expect=409)
    for change in ({"order": "likeliest_first"}, {"fields": ["BP: number; hit below 140"]}):
        with pytest.raises(ValidationError, match="quality measure"):
            trial.change(**change)


@given(
    st.lists(
        st.sampled_from(
            [
                *":;, ",
                "a",
                "number",
                "choice",
                "date",
                "of ",
                "from ",
                "hit if ",
                "1",
                "é",
                "optional",
            ]
        )
    )
)
def test_any_line_gives_a_field_or_a_message(parts):
    try:
        (field,) = fields_in(("".join(parts),), False)
    except ValueError as error:
        assert str(error)
    else:
        assert re.fullmatch(r"[a-z]\w*", field.key)


def read_measure(person):
    turn = person.take()
    while turn:
        text = turn["text"]
        fields = {"event_date": next(iter(re.findall(r"\d{4}-\d\d-\d\d", text)), turn["note_date"])}
        verdict = "exclude" if re.search("Dialysis|Hospice|colectomy", text) else "no"
        if pressure := re.search(r"(?P<systolic>\d+)/(?P<diastolic>\d+)", text):
            verdict, fields = "yes", fields | pressure.groupdict()
        elif "done" in text and fields["event_date"] > "2012":
            verdict = "yes"
        turn = person.answer(turn, verdict, fields=fields)["assignment"]


def test_the_worked_example_closes_each_member_rightly():
    trial = Trial()
    trial.study, _ = apply_study_file(path=EXAMPLE / "study.toml", by=None)
    described = describe_study(trial.study)
    assert describe_study(apply_study(content=described, where="", by=None)[0]) == described
    for content in ("roster", "notes"):
        trial.load(content, EXAMPLE / f"{content}.csv")
    ann = trial.member("ann")
    for outcome in trial.study.outcomes.all():
        trial.finish(start_screening(outcome=outcome, by=None))
        draft = draft_protocol(outcome)
        trial.finish(start_opening(draft=draft, seen=fingerprint(draft), by=None))
        ann.base = f"/api/v1/studies/measures/outcomes/{outcome.key}/"
        read_measure(ann)
        TimeEntry.objects.create(
            outcome=outcome, user=ann.user, activity="review", day=day(0), seconds=360
        )
    assert [row["basis"] for row in trial.export("outcomes")] == [
        *("confirmed", "latest_fails", "excluded", "all_rejected", "confirmed", "none_flagged"),
        *("confirmed", "all_rejected", "excluded", "all_rejected", "none_flagged", "none_flagged"),
    ]
    closures = [
        (r["patient_id"], r["closure"], r["service_date"], r["systolic"])
        for r in trial.export("closures")
    ]
    assert closures[:2] == [
        ("M1", "hit", "2021-09-14", "128.0"),
        ("M3", "exclusion", "2021-06-01", ""),
    ]
    found = [
        (each.closures, each.hits_per_hour, each.speed_up) for each in measure_yields(trial.study)
    ]
    assert found == [pytest.approx(each) for each in [(3, 30, 6), (2, 20, 4), (5, 25, 5)]]
    assert (
        "All measures"
        in trial.member("cara", "coordinator").browser.get("/studies/measures/measures/").text
    )


def test_a_measure_serves_the_likeliest_first_and_shows_accuracy_and_drift():
    trial = Trial(measure=True, order="likeliest_first", stop="any")
    trial.roster(*(f"p{n}" for n in range(40)))
    for batch, word in enumerate(["yes", "no"]):
        trial.notes(
            *((f"p{20 * batch + n}", 1, f"hospice {word} {20 * batch + n}") for n in range(20))
        )
    trial.load(
        "scores",
        [
            ["note_id", "start", "end", "score"],
            *([f"N{n + 1}", 0, 12, 0.9 - n / 99] for n in range(40)),
        ],
    )
    trial.open()
    ann = trial.member("ann")
    served, turn = [], ann.take()
    while turn:
        served.append(turn["patient"])
        verdict = "yes" if "yes" in turn["text"] else "no"
        turn = ann.answer(turn, verdict, fields={"event_date": day(1)})["assignment"]
    assert served == list(trial.study.patients.order_by("id").values_list("code", flat=True))
    trial.draw("validation", 40)
    ann.read_charts()
    (found,) = measure_yields(trial.study)
    assert (found.acceptance.value, found.drift.p_value < 0.001) == (0.5, True)
    levels = {name: (a.ppv.value, a.sensitivity.value) for name, a in found.accuracy.items()}
    assert levels == dict.fromkeys(["Mention", "Document", "Member"], (0.5, 1))


def test_half_a_character_is_not_stored_in_a_text_field():
    assert fields_in(("Remark: text",), False)[0].read("ok \ud83d") == "ok ?"


def test_values_given_under_one_version_are_exported_as_the_next_reads_them():
    trial = Trial(fields=["Setting: text", "Seen: date; optional"])
    ann = trial.start(*[(patient, 1, "hospice") for patient in "pqr"]).member("ann")
    for setting in ("HOME", "the car"):
        held = ann.answer(ann.take(), "yes", fields={"setting": setting})["assignment"]
    trial.change(fields=["Setting: choice; of clinic, home", "Seen: text; optional", FIELDS[2]])
    trial.open()
    ann.answer(held, "yes", fields={"setting": "clinic", "seen": "last week", "minutes": 25})
    names = ("setting", "setting_entered", "seen", "minutes")
    assert [[row[name] for name in names] for row in trial.export("verdicts")] == [
        ["home", "", "", ""],
        ["", "the car", "", ""],
        ["clinic", "", "last week", "25.0"],
    ]


def test_a_second_decision_is_taken_for_a_repeat_only_if_its_values_are_the_same():
    trial = Trial(fields=FIELDS[:1]).start(("p", 9, "hospice"))
    ann, lead = trial.member("ann"), trial.member("lead", "coordinator").user
    ann.answer(ann.take(), "unsure")
    about = {"verdict": Verdict.objects.get(), "protocol": trial.protocol, "reason": "", "by": lead}
    for _ in range(2):
        adjudicate(answer="yes", fields={"event_date": day(2)}, **about)
    with pytest.raises(Refusal, match="Nothing was saved"):
        adjudicate(answer="yes", fields={"event_date": day(3)}, **about)
    assert trial.result("p") == ("event", day(2))
