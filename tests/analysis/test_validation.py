import json

import pytest

from abstraction.sampling import adopt_labels, delete_sample
from analysis.cohort_load import cohort_load
from analysis.planner import Planner, usual_settings
from analysis.summaries import validation_summary
from analysis.validation import validate
from chartsift.erasing import start_erasing
from screening.runs import finished_run
from studies.jobs import finish
from studies.refusal import Refusal
from tests.analysis.synthetic import import_truth, synthetic_trial
from tests.cast import day
from tests.screening.test_training import labelled, labelled_notes, train

pytestmark = pytest.mark.django_db
PAGES = "/studies/trial/outcomes/goc/"


def validation_of(trial, **options):
    return validate(trial.outcome, finished_run(trial.outcome), trial.outcome, **options)


def page(trial, name):
    response = trial.member("root", "admin").browser.get(PAGES + name)
    assert response.status_code == 200
    html = response.content.decode()
    assert " nan" not in html.lower()
    return html


@pytest.fixture
def small(trial):
    trial.roster("found", "late", "by luck", "missed", "alarm", "quiet", "no notes")
    trial.notes(
        ("found", 1, "hospice yes"),
        ("late", 2, "comfort yes"),
        ("late", 9, "hospice yes"),
        ("by luck", 1, "comfort yes\n\nhospice flyer"),
        ("missed", 1, "comfort yes"),
        ("alarm", 1, "hospice flyer"),
        ("quiet", 1, "lungs"),
    )
    trial.screen()
    return trial


def test_screened_review_needs_a_true_passage_where_nlp_alone_needs_any(small):
    small.draw("validation", 7)
    small.member("ann").read_charts()
    found = validation_of(small)
    assert [each.value for each in vars(found.sensitivity).values()] == [0.75, 0.5, 0.25]
    assert (found.dated_late.value, found.median_delay) == (0.5, 7)
    assert [(level.units, level.true) for level in found.levels] == [(8, 5), (7, 5), (7, 4)]
    assert found.levels[2].points[-1][1].specificity.value == pytest.approx(2 / 3)
    html = page(small, "validation/mistakes/")
    assert (html.count("comfort yes"), html.count("would miss this patient")) == (3, 2)
    assert "by luck" not in html


def test_labels_that_name_no_passage_give_an_upper_bound(small):
    small.load("labels", [["note_id", "label"], *([f"N{n}", int(n < 6)] for n in range(1, 8))])
    adopt_labels(outcome=small.outcome, source=small.study.imports.last(), by=None)
    found = validation_of(small)
    assert (found.is_upper_bound, found.sensitivity.screened.value) == (True, 0.75)
    assert [level.name for level in found.levels] == ["note", "patient"]
    assert "at most" in page(small, "validation/")


def test_a_sample_with_no_event_cannot_be_estimated_on_any_page(small):
    assert "There is no validation sample" in page(small, "planner/")
    small.draw("validation", 7)
    small.member("ann").read_charts(lambda text: False)
    small.open()
    for name in ("validation/", "planner/", "result/"):
        assert "Cannot be estimated: " in page(small, name)
    json.dumps(validation_summary(small.outcome), allow_nan=False)


def test_an_unfinished_sample_counts_only_the_charts_whose_turn_has_come(trial):
    trial.roster(*"abcdefghijklmnopqrst")
    trial.notes(*((patient, 1, "hospice yes") for patient in "abcdefghij"))
    trial.screen()
    sample = trial.draw("validation", 20)
    trial.member("ann").read_charts(most=3)
    turns = [each.patient.external_id for each in sample.members.all()]
    fourth_with_notes = [n for n, patient in enumerate(turns) if patient <= "j"][3]
    assert len(validation_of(trial).read.charts) == fourth_with_notes


def test_a_scorer_is_not_validated_on_patients_that_it_learned_from():
    trial = labelled(labelled_notes())
    train(trial)
    trial.screen()
    model = trial.outcome.trained.get()
    patients = list(model.patients.all())
    model.patients.clear()
    trial.draw("validation", 13)
    model.patients.set(patients)
    with pytest.raises(Refusal, match="trained on 12 patients of this sample"):
        validation_of(trial)


def test_weights_undo_oversampling_and_scorers_and_subgroups_are_compared():
    trial = synthetic_trial(400)
    sample = trial.draw("validation", 250, stratified_by=["score", "site"])
    import_truth(trial, sample)
    trial.change(scorer="rules", terms=["yes"])
    trial.screen()
    found = validation_of(trial)
    assert found.design.weights.sum() == pytest.approx(400)
    assert found.prevalence.low < len(trial.first) / 400 < found.prevalence.high
    assert [row.name for row in found.subgroups] == ["site=a", "site=b"]
    perfect, imported = found.scorers
    assert (perfect.auc.value, perfect.screened.value) == (1, 1)
    assert imported.difference.high < 0


@pytest.mark.parametrize(
    ("stop", "order"),
    [("first", "earliest_first"), ("first", "shuffled"), ("any", "earliest_first")],
)
def test_the_planners_reads_are_within_five_percent_of_what_the_queue_serves(stop, order):
    trial = synthetic_trial(600, stop=stop, order=order)
    import_truth(trial, trial.draw("validation", 160))
    found = validation_of(trial)
    load = finish(cohort_load(trial.outcome, found))
    planner = Planner(trial.outcome, found, usual_settings(trial.outcome, found), load)
    planned = planner.screened[planner.thresholds.index(0.6)]
    hours = [each.hours for each in planner.screened]
    assert hours[0] < planned.hours < hours[-1]
    assert planner.manual.difference.value < planned.difference.value

    admin = trial.member("root", "admin")
    admin.browser.post(PAGES + "planner/", {"threshold": 0.6})
    trial.finish(trial.study.jobs.last())
    assert (trial.protocol.threshold, trial.protocol.charts.count()) == (0.6, 600)
    assert planned.reads.value == pytest.approx(len(admin.read_all()), rel=0.05)


@pytest.mark.django_db(transaction=True)
def test_strata_and_weights_leave_out_erased_patients(trial):
    rows = [[f"p{n}", day(0), "ab"[n % 2] if n else "rare"] for n in range(11)]
    trial.load("roster", [["patient_id", "index_date", "site"], *rows])
    trial.notes(*((row[0], 1, "hospice yes") for row in rows))
    trial.screen()
    sample = trial.draw("validation", 4, stratified_by=["site"], fixed={"site=a": 1})
    trial.member("ann").read_charts()
    trial.finish(start_erasing(study=trial.study, patient_id="p0", by=None))
    assert validation_of(trial).design.weights.sum() == 10
    alone = sample.members.get(stratum=1).patient.external_id
    trial.finish(start_erasing(study=trial.study, patient_id=alone, by=None))
    with pytest.raises(Refusal, match="have left the study"):
        validation_of(trial)


def test_only_patients_who_were_not_in_the_cohort_joined_after_a_sample(small):
    unread = small.draw("training", 2)
    small.draw("validation", 5)
    delete_sample(sample=unread, by=None)
    small.member("ann").read_charts()
    small.roster("found", "new")
    assert validation_of(small).read.joined_since == 1


def test_a_sample_had_another_codebook_only_if_its_readers_saw_other_words(small):
    small.open()
    small.draw("validation", 7)
    small.member("ann").read_charts()
    for codebook in ("Changed.", ""):
        small.change(codebook=codebook)
        assert validation_of(small).read.had_another_codebook == bool(codebook)
        frozen = validate(small.outcome, small.protocol.run, small.protocol)
        assert not frozen.read.had_another_codebook
