import re
import uuid

import pytest

from abstraction.sample_progress import progress_of
from abstraction.sampling import adopt_labels, delete_sample, settle_for_one_reader
from abstraction.whole_charts import chart_of, sign_off, take_chart
from abstraction.withdrawal import objection, start_withdrawal
from screening.examples import examples_of
from studies.refusal import Refusal
from tests.cast import Trial, day
from tests.screening.test_training import labelled, labelled_notes, train

pytestmark = pytest.mark.django_db
CHARTS = "/studies/trial/outcomes/goc/charts/"


def cohort(slug="trial", patients=40, **choices):
    trial = Trial(slug, {"mask_terms": ["Jumpstart guide"]}, **choices)
    rows = [
        [f"pat{n:03}", day(0), f"ARM_{'AB'[n % 2]}", "x" if n < 8 else "y", f"g{n % 2}", n]
        for n in range(patients)
    ]
    trial.load("roster", [["patient_id", "index_date", "arm", "site", "proxy", "age"], *rows])
    notes = [
        (row[0], 2, "Lungs clear.\n\n" + ("hospice yes" if row[5] % 4 == 0 else "Walked."))
        for row in rows
    ]
    trial.notes(*notes, *((row[0], 40, "outside yes") for row in rows))
    return trial


def drawn(sample):
    return sorted(sample.members.values_list("patient__external_id", flat=True))


def test_a_seed_draws_the_same_patients_in_any_installation():
    first, second = (cohort(slug).draw("validation", 10, seed=7) for slug in ("a", "b"))
    assert drawn(first) == drawn(second) != drawn(cohort("c").draw("validation", 10, seed=8))


def test_an_oversampled_stratum_keeps_weights_that_add_up_to_the_cohort():
    trial = cohort()
    sample = trial.draw("validation", 12, stratified_by=["site"], fixed={"site=x": 8})
    assert [(s.drawn, s.weight) for s in progress_of(sample).strata] == [(8, 1), (4, 8)]
    assert sum(float(row["weight"]) for row in trial.export("samples")) == 40


def test_strata_by_score_follow_the_notes_that_count():
    trial = cohort(terms=["hospice", "outside"])
    trial.screen()
    strata = progress_of(trial.draw("validation", 8, stratified_by=["score"])).strata
    assert [s[:3] for s in strata] == [("score=flagged", 10, 2), ("score=low", 30, 6)]


@pytest.mark.parametrize("column", ["arm", "proxy", "age", "nothing"])
def test_no_stratum_gives_the_arm_away(column):
    with pytest.raises(Refusal, match=r"does not give the arm away: site\.$"):
        cohort().draw("validation", 10, stratified_by=[column])


def test_training_and_validation_never_share_a_patient():
    trial = cohort()
    samples = [trial.draw(each, 15) for each in ("training", "validation", "training")]
    assert len({patient for sample in samples for patient in drawn(sample)}) == 40
    with pytest.raises(Refusal, match="No patient is left"):
        trial.draw("training", 1)
    trial.member("ann").read_charts()
    learned = {each.patient for each in examples_of(trial.outcome)}
    assert len(learned) == 25
    assert not samples[1].members.filter(patient__in=learned)


def test_imported_labels_serve_for_training_or_for_validation_but_not_both():
    trial = labelled(labelled_notes())
    source = trial.study.imports.get(kind="labels")
    sample = adopt_labels(outcome=trial.outcome, source=source, by=None)
    assert (progress_of(sample).read, examples_of(trial.outcome)) == (12, [])
    delete_sample(sample=sample, by=None)
    train(trial)
    with pytest.raises(Refusal, match="12 of their patients have served for training"):
        adopt_labels(outcome=trial.outcome, source=source, by=None)
    assert drawn(trial.draw("validation", 5)) == ["new"]


def test_the_reader_sees_each_note_that_counts_and_nothing_that_unblinds():
    trial = cohort(patients=1)
    trial.notes(("pat000", 5, "Sent the Jumpstart\n\nguide to pat000.\n\nARM_A talk yes"))
    trial.open()
    trial.draw("validation", 1)
    browser, seen = trial.member("ann").browser, ""
    page = browser.get(CHARTS, follow=True)
    for mark in (1, 2):
        seen += (html := page.content.decode())
        note = re.search(r'name="note" value="(\w+)"', html)[1]
        page = browser.post(page.request["PATH_INFO"], {"note": note, "mark": mark}, follow=True)
    assert "Every note of this chart is signed off" in page.content.decode()
    hidden = ["Jumpstart", "guide", "pat000", "ARM_A", "outside", "<mark", "2021", "alidation"]
    assert [word for word in hidden if word in seen] == []
    texts = {row["note_id"]: row["text"] for row in trial.export("notes")}
    marked = [
        texts[r["note_id"]][int(r["start"]) : int(r["end"])] for r in trial.export("readings")
    ]
    assert marked == ["hospice yes", "ARM_A talk yes"]


def test_one_person_holds_a_chart_until_their_lease_runs_out(wait):
    trial = cohort(patients=1)
    trial.draw("validation", 1)
    ann, bob = (trial.member(name).user for name in ("ann", "bob"))
    lease = take_chart(outcome=trial.outcome, by=ann)
    note = chart_of(lease).notes[0].id
    assert take_chart(outcome=trial.outcome, by=ann) == lease
    assert take_chart(outcome=trial.outcome, by=bob) == "waiting"
    wait(minutes=16)
    taken = take_chart(outcome=trial.outcome, by=bob)
    for marked in ([1], [1], []):  # a repeat, then a correction
        sign_off(lease=taken, note_id=note, marked=marked)
    with pytest.raises(Refusal, match="no longer yours"):
        sign_off(lease=lease, note_id=note, marked=[0])
    assert [row["label"] for row in trial.export("readings")] == ["1", "0"]
    assert take_chart(outcome=trial.outcome, by=bob) == "done"


def test_a_late_note_reopens_its_chart_and_read_notes_cannot_be_withdrawn():
    trial = cohort(patients=2)
    sample, ann = trial.draw("validation", 2), trial.member("ann")
    assert ann.read_charts() == 2
    trial.notes(("pat001", 1, "late"))
    assert (progress_of(sample).read, ann.read_charts(), progress_of(sample).read) == (1, 1, 2)
    assert "already read" in objection(trial.study.imports.last())
    with pytest.raises(Refusal, match="has begun"):
        delete_sample(sample=sample, by=None)


def test_two_readers_who_disagree_leave_the_chart_to_a_decision():
    trial = cohort(patients=4)
    sample = trial.draw("validation", 4, readers=2)
    ann, bob, cara = trial.member("ann"), trial.member("bob"), trial.member("cara", "coordinator")
    assert (ann.read_charts(), ann.read_charts(), progress_of(sample).read) == (4, 0, 0)
    assert "checked" not in bob.browser.get(CHARTS, follow=True).content.decode()
    assert bob.read_charts(lambda text: False) == 4
    assert (progress_of(sample).read, progress_of(sample).disputed) == (3, 1)
    assert bob.browser.get(CHARTS + "?decide").status_code == 403
    assert (cara.read_charts(), cara.read_charts(decides=True)) == (0, 1)
    assert progress_of(sample).read == 4


def test_a_lone_reader_can_finish_a_sample_that_was_meant_for_two():
    trial = cohort(patients=4)
    sample = trial.draw("validation", 4, readers=2)
    trial.member("ann").read_charts()
    settle_for_one_reader(sample=sample, by=None)
    assert progress_of(trial.outcome.samples.get()).read == 4


def test_time_on_a_chart_counts_towards_its_samples_purpose(wait):
    trial = cohort(patients=2)
    trial.draw("training", 2)
    ann, sitting = trial.member("ann"), str(uuid.uuid4())
    take_chart(outcome=trial.outcome, by=ann.user)
    for seconds in (0, 10):
        wait(seconds=10)
        ann.post(ann.base + "time/", sitting=sitting, seconds=seconds, activity="chart")
    assert [(row["activity"], row["seconds"]) for row in trial.export("hours")] == [
        ("training", "10.0")
    ]


def test_a_patients_label_settles_only_what_counted_when_it_was_imported():
    trial = cohort(patients=2)
    sample = trial.draw("validation", 2)
    trial.load("labels", [["patient_id", "label"], ["pat000", 1], ["pat001", 0]])
    assert progress_of(sample).read == 2
    for last_day, read in ((50, 0), (10, 1)):
        trial.change(window_end=last_day)
        assert progress_of(trial.outcome.samples.get()).read == read


@pytest.mark.parametrize(("label", "index", "read"), [(0, 1, 1), (0, 20, 0), (1, 1, 0)])
def test_a_patients_label_rests_on_their_dates_at_its_import(label, index, read):
    trial = cohort(patients=1)
    sample = trial.draw("validation", 1)
    trial.load("labels", [["patient_id", "label"], ["pat000", label]])
    trial.load("roster", [["patient_id", "index_date"], ["pat000", day(index)]])
    assert progress_of(sample).read == read


def test_labels_that_repeat_an_earlier_file_are_no_sample_until_it_is_withdrawn():
    trial = cohort(patients=2)
    rows = [["patient_id", "label"], ["pat000", 1], ["pat001", 0]]
    sources = trial.study.imports.filter(kind="labels").order_by("-id")
    trial.load("labels", rows[:2])
    trial.load("labels", rows)
    with pytest.raises(Refusal, match="Withdraw it"):
        adopt_labels(outcome=trial.outcome, source=sources.first(), by=None)
    for source in sources.all():
        trial.finish(start_withdrawal(source=source, by=None))
    trial.load("labels", rows)
    assert len(drawn(adopt_labels(outcome=trial.outcome, source=sources.get(), by=None))) == 2
