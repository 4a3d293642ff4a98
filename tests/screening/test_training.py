import io
import pickle
import random

import numpy as np
import pytest

from screening.cores import free_cores
from screening.learning.evaluation import Example, folds
from screening.learning.linear import SIZE, LinearModel
from screening.model_files import save_model
from screening.training import start_training
from studies.refusal import Refusal
from tests.cast import Trial, day

pytestmark = pytest.mark.django_db

EVENTS = [
    "She chose comfort care, yes.",
    "He wants comfort only, yes.",
    "Comfort is the goal now, yes.",
]
OTHERS = ["Lungs are clear.", "Continue the antibiotics.", "Walked in the hall.", "Sodium is 139."]


def labelled_notes(patients=12):
    """Each patient has a note labelled 1 and one labelled 0."""
    rng = random.Random(0)
    return [
        (f"p{n}", 5 - label, f"{rng.choice(EVENTS if label else OTHERS)} Visit {n}.", label)
        for n in range(patients)
        for label in (1, 0)
    ]


def labelled(notes, slug="trial"):
    trial = Trial(slug, terms=[])
    trial.roster(*{note[0] for note in notes}, "new")
    trial.notes(*[note[:3] for note in notes])
    trial.load(
        "labels", [["note_id", "label"], *([f"N{n}", note[3]] for n, note in enumerate(notes, 1))]
    )
    return trial


def train(trial, **options):
    return trial.finish(start_training(outcome=trial.outcome, by=None, **options))


def trained(notes):
    trial = labelled(notes)
    return trial, train(trial)


def saved(trial, folder):
    with (folder / "scorer").open("wb") as out:
        save_model(outcome=trial.outcome, scorer=trial.outcome.scorer, out=out, by=None)
    return folder / "scorer"


def test_a_trained_scorer_flags_new_wordings_and_late_notes():
    trial, message = trained(labelled_notes())
    assert "held-out patients: average precision 1.00" in message
    trial.open()
    trial.notes(("new", 3, "Sodium is fine.\n\nThe family chose comfortable care, yes."))
    served = trial.member("ann").read_all()
    assert (len(served), trial.result("new")) == (13, ("event", day(3)))
    assert trial.protocol.run.recipe["model"] == trial.outcome.trained.get().pk


def test_training_again_leaves_an_open_review_on_the_scorer_that_it_froze():
    trial, _ = trained(labelled_notes())
    trial.open()
    first = trial.protocol.run
    train(trial)
    trial.screen()
    assert trial.protocol.run == first
    trial.open()
    assert trial.protocol.run != first


def test_what_only_memorises_patients_scores_no_better_than_chance():
    notes = [
        (f"p{n}", k, f"zq{n}x{n * 7919 % 1000} {k}", n * 7919 % 1000 % 2)
        for n in range(60)
        for k in range(4)
    ]
    random.Random(0).shuffle(labels := [n % 2 for n in range(60)])
    trial, _ = trained([(p, k, text, labels[int(p[1:])]) for p, k, text, _ in notes])
    assert trial.outcome.trained.get().report["auc"] < 0.7


def test_no_patient_is_on_both_sides_of_a_fold():
    examples = [Example(f"{n}", n % 3 == 0, n % 17) for n in range(100)]
    for training, held_out in folds(examples):
        assert not {each.patient for each in training} & {examples[n].patient for n in held_out}


@pytest.mark.parametrize(
    ("notes", "message"),
    [(labelled_notes(3), "Labelled 1 so far: 3"), (labelled_notes()[::2], "Labelled 0 so far: 0")],
)
def test_too_few_labels_or_one_class_get_a_message(notes, message):
    with pytest.raises(Refusal, match=message):
        trained(notes)


def test_a_score_does_not_depend_on_its_batch():
    model = LinearModel.fit(EVENTS + OTHERS, [True] * 3 + [False] * 4)
    texts = ["comfort care", "...", "lungs clear 😀", "care"]
    assert model.scores(texts) == [model.scores([text])[0] for text in texts]
    assert model.scores([]) == []


def test_a_saved_scorer_gives_the_same_scores_at_another_site(tmp_path):
    trial, _ = trained(labelled_notes())
    other = Trial("other", terms=[])
    other.notes(*[note[:3] for note in labelled_notes()])
    train(other, model=saved(trial, tmp_path))
    trial.screen()
    other.screen()
    assert other.export("scores") == trial.export("scores")


def test_a_file_that_would_run_code_is_not_loaded(trial, tmp_path):
    np.savez(objects := io.BytesIO(), weights=np.array([print], dtype=object))
    for content in (pickle.dumps(print), objects.getvalue(), b""):
        (tmp_path / "scorer").write_bytes(content)
        with pytest.raises(Refusal, match=r"not a linear model|nor a model's folder"):
            train(trial, model=tmp_path / "scorer")


def test_a_saved_scorer_with_a_damaged_list_of_files_is_refused(trial, tmp_path):
    np.savez(archive := io.BytesIO(), weights=np.zeros(1))
    (tmp_path / "scorer").write_bytes(archive.getvalue().replace(b"PK\x01\x02", b"PK\0\0"))
    with pytest.raises(Refusal, match="nor a model's folder"):
        train(trial, model=tmp_path / "scorer")


def test_a_saved_scorer_with_a_damaged_file_name_is_refused(trial, tmp_path):
    np.savez(archive := io.BytesIO(), é=np.zeros(1))
    (tmp_path / "scorer").write_bytes(archive.getvalue().replace("é".encode(), b"\xff\xff"))
    with pytest.raises(Refusal, match="nor a model's folder"):
        train(trial, model=tmp_path / "scorer")


def test_a_scorer_that_is_saved_and_brought_back_still_knows_its_patients(tmp_path):
    trial, _ = trained(labelled_notes())
    train(trial, model=saved(trial, tmp_path))
    assert [each.patients.count() for each in trial.outcome.trained.all()] == [12, 12]


@pytest.mark.parametrize("scorer", ["rules", "linear"])
def test_several_processes_give_the_scores_of_one(scorer, monkeypatch, settings):
    tables = []
    for cores in (1, 2):
        trial = labelled(labelled_notes(300), f"on-{cores}")
        train(trial)
        trial.change(scorer=scorer, terms=["comfort"])
        settings.CORES = cores
        monkeypatch.setattr("screening.scoring.CHARACTERS_FOR_A_PROCESS", 100)
        trial.screen()
        tables.append((trial.export("scores"), trial.outcome.runs.get().hits))
    assert tables[0] == tables[1]
    assert len(tables[0][0]) == 600


def test_jobs_share_the_cores_of_a_machine(settings):
    settings.CORES = 4
    with free_cores(3) as first, free_cores() as second, free_cores() as third:
        assert (first, second, third) == (3, 1, 1)
    with free_cores() as cores:
        assert cores == 4


def test_a_second_run_cuts_only_the_notes_that_are_new(monkeypatch):
    trial, _ = trained(labelled_notes())
    trial.screen()
    monkeypatch.setattr("screening.scorers.cut", None)
    trial.change(scorer="rules", terms=["comfort"])
    assert "24 notes scored, 12 of them flagged" in trial.screen()


def test_a_saved_model_whose_sums_would_overflow_is_refused():
    huge = np.full((2, SIZE), 3e38, np.float32)
    with pytest.raises(ValueError, match="not a linear model"):
        LinearModel.from_bytes(LinearModel(huge, huge, 0).to_bytes())
