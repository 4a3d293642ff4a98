import json
import random
import re
import shutil
import zipfile

import pytest

from chartsift.workflows import HANDLERS
from screening import scoring
from screening.learning.transformer import QUICK_MODEL
from screening.models import KnownScores
from screening.runs import finished_run, start_screening
from studies.jobs import run_jobs
from studies.models import Outcome
from studies.refusal import Refusal
from tests.cast import Trial, day
from tests.screening.test_training import EVENTS, OTHERS, labelled, labelled_notes, saved, train

pytestmark = [pytest.mark.django_db, pytest.mark.model]

FILLER = "the lungs are clear and sodium is fine today walked in hall".split()  # noqa: SIM905
WINDOW = 32


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """A tiny classifier that says yes to "comfort", in the layout of older models."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification

    folder, words = tmp_path_factory.mktemp("tiny"), ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    (folder / "vocab.txt").write_text("\n".join([*words, "comfort", *FILLER]))
    sizes = {"hidden_size": 32, "intermediate_size": 32, "max_position_embeddings": WINDOW}
    config = BertConfig(vocab_size=18, num_hidden_layers=1, num_attention_heads=2, **sizes)
    config.id2label = {0: "other", 1: "goals"}
    torch.manual_seed(0)
    model = BertForSequenceClassification(config)
    optimiser = torch.optim.Adam(model.parameters(), 0.003)
    for _ in range(300):
        ids = torch.randint(6, 18, (16, int(torch.randint(4, WINDOW + 1, ()))))
        ids[:, 0], ids[:, 1], ids[:, -1] = 2, 1, 3
        ids[range(8), torch.randint(1, ids.shape[1] - 1, (8,))] = 5
        model(ids, labels=torch.tensor([1] * 8 + [0] * 8)).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    config.save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return folder


@pytest.fixture
def no_int8(monkeypatch):
    """Making the int8 form takes seconds."""
    monkeypatch.setattr(
        "screening.learning.transformer.classifier.Classifier.save_int8", lambda *_: False
    )


def many_notes(number, event_every=8):
    rng = random.Random(1)
    return [
        (f"p{n % 50}", 1, " ".join(rng.choices(FILLER, k=9) + ["comfort"] * (n % event_every == 0)))
        for n in range(number)
    ]


def using(classifier, notes, slug="trial", **options):
    trial = Trial(slug, terms=[])
    trial.roster(*{note[0] for note in notes})
    trial.notes(*notes)
    trial.message = train(trial, scorer="transformer", model=classifier, **options)
    return trial


def scores_of(trial):
    return [float(row["score"]) for row in trial.export("scores")]


def test_a_public_encoder_is_fine_tuned_moved_and_used_in_a_review(tmp_path, monkeypatch):
    monkeypatch.setattr("screening.learning.transformer.finetuning.STEPS_WANTED", 40)
    trial = labelled(labelled_notes(120))
    message = train(trial, scorer="transformer", model=QUICK_MODEL, may_download=True)
    assert "Trained on 240 passages of 120 patients" in message
    report = trial.outcome.trained.get().report
    assert (report["held_out"]["patients"], report["average_precision"]) == pytest.approx((24, 1))
    assert "Int8 is used. It keeps 120 of the full model's 120 flags" in trial.screen()

    other = Trial("other", terms=[])
    other.notes(*[note[:3] for note in labelled_notes(120)])
    file = saved(trial, tmp_path)
    assert {name.split(".")[1] for name in zipfile.ZipFile(file).namelist()} == {
        "json",
        "safetensors",
    }
    train(other, model=file)
    other.screen()
    assert other.export("scores") == trial.export("scores")

    trial.open()
    trial.notes(("new", 3, f"{OTHERS[0]}\n\n{EVENTS[0]}"))
    assert len(trial.member("ann").read_all()) == 121
    assert trial.result("new") == ("event", day(3))


def test_a_classifier_is_used_as_it_is_on_every_window_of_a_long_passage(classifier):
    filler = " ".join(FILLER * 12)
    texts = [filler, f"{filler} comfort", f"comfort {filler}", "[SEP] lungs", "\u200b"]
    trial = using(classifier, [("p", 1, text) for text in texts])
    assert "Its label 'goals' stands for the event" in trial.message
    assert "is used" in trial.screen()
    assert [score > 0.5 for score in scores_of(trial)][:4] == [False, True, True, False]


def test_an_int8_score_does_not_depend_on_its_batch_mates(classifier, tmp_path):
    import numpy as np

    from screening.learning.transformer.classifier import Classifier
    from screening.learning.transformer.int8 import int8_engine

    full = Classifier(classifier)
    assert full.save_int8(tmp_path)
    engine = int8_engine((tmp_path / "int8.onnx").read_bytes(), 2)
    ids = np.random.default_rng(0).integers(5, 18, (40, 12))
    (together,) = engine([ids])
    assert together.tolist() == [alone[0] for alone in engine(list(ids[:, None]))]
    assert np.abs(together - full.engine([ids])[0]).max() < 0.2


@pytest.mark.usefixtures("no_int8")
def test_the_event_can_be_any_of_a_classifiers_labels(classifier):
    trial = using(classifier, [("p", 1, "the comfort"), ("p", 2, "the hall")], label="Other")
    assert "no int8 form" in trial.screen()
    assert [score > 0.5 for score in scores_of(trial)] == [False, True]
    with pytest.raises(Refusal, match="It has: other, goals"):
        train(trial, scorer="transformer", model=classifier, label="third")


@pytest.mark.usefixtures("no_int8")
def test_copies_late_notes_and_a_second_outcome_score_no_passage_again(classifier):
    def passages_scored():
        return sum(len(row.packed) for row in KnownScores.objects.all()) // 20

    trial = using(classifier, [(f"p{n}", 1, "the comfort\n\nthe hall") for n in range(5)])
    trial.screen()
    trial.notes(("p1", 2, "the hall\n\nthe lungs"))
    Outcome.objects.update(key="first")
    Outcome.objects.create(study=trial.study, key="goc", name="Second")
    train(trial, scorer="transformer", model=classifier)
    assert "6 notes scored, 5 of them flagged" in trial.screen()
    assert passages_scored() == 3


@pytest.mark.usefixtures("no_int8")
def test_an_idle_worker_scores_its_share_as_the_first_would(classifier, monkeypatch):
    monkeypatch.setattr(scoring, "studies_awaiting_a_runner", list)
    monkeypatch.setattr(scoring, "_SLOW_BATCH_CHARACTERS", 500)
    monkeypatch.setattr("studies.jobs.REPORT_EVERY_SECONDS", 0)
    alone, shared = (using(classifier, many_notes(80), slug) for slug in ("alone", "shared"))
    alone.screen()
    lent = []

    def join_in(running):
        if running.step.startswith("Screening") and running.fraction and not lent:
            lent.append(scoring.free_batches().count())
            scoring.lend_a_hand()
            lent.append(scoring.free_batches().count())

    start_screening(outcome=shared.outcome, by=None)
    run_jobs(shared.study.pk, HANDLERS, join_in)
    assert lent[0] > lent[1] == 0
    assert scores_of(shared) == scores_of(alone)


def test_a_gpu_is_preferred_to_int8(classifier, monkeypatch):
    monkeypatch.setattr(
        "screening.learning.transformer.classifier.Classifier.save_int8",
        lambda _, folder: (folder / "int8.onnx").write_bytes(b"never read"),
    )
    trial = using(classifier, many_notes(16))
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("screening.engines.Engine._afresh", lambda _, texts: [1.0] * len(texts))
    assert "The full model runs on the GPU" in trial.screen()
    assert {row.engine.split()[1] for row in KnownScores.objects.all()} == {"full"}


def test_int8_that_loses_flags_is_given_up(classifier, monkeypatch):
    from screening.learning.transformer import int8

    def worse(graph, cores, real=int8.int8_engine):
        engine = real(graph, cores)
        return lambda batches: [
            odds - 50 * (ids[:, 1] == 6) for ids, odds in zip(batches, engine(batches), strict=True)
        ]

    monkeypatch.setattr(int8, "int8_engine", worse)
    message = using(classifier, many_notes(400)).screen()
    assert "400 notes scored, 50 of them flagged" in message
    assert "so the full model is used" in message


@pytest.mark.usefixtures("no_int8")
def test_the_cascade_spares_the_transformer_most_passages_and_keeps_its_flags(
    classifier, monkeypatch
):
    monkeypatch.setattr("screening.shortcuts.MOST_PASSAGES", 400)
    trial = using(classifier, many_notes(2000))
    trial.change(cascade=True)
    message = trial.screen()
    assert "2,000 notes scored, 250 of them flagged" in message
    assert re.search(
        r"keeps (\d+) of the full model's \1 flags \(100.0%, 95% .*It is used", message
    )
    assert scores_of(trial).count(0) > 1500

    trial.change(threshold=1e-9)  # the full model would flag what the cascade discarded
    assert finished_run(trial.outcome) is None
    assert "2,000 notes scored, 2,000 of them flagged" in trial.screen()


@pytest.mark.usefixtures("no_int8")
def test_a_cascade_that_loses_flags_or_cannot_be_checked_is_not_used(classifier, monkeypatch):
    few = using(classifier, many_notes(100), "few")
    few.change(cascade=True)
    assert "too few flags to check the cascade" in few.screen()
    monkeypatch.setattr("screening.learning.cascade.np.quantile", lambda *_, **__: 2)
    trial = using(classifier, many_notes(800))
    trial.change(cascade=True)
    message = trial.screen()
    assert "100 of them flagged" in message
    assert "under 99%, so it is not used" in message


def test_a_folder_that_would_run_code_or_is_not_whole_is_refused(classifier, tmp_path, trial):
    import torch

    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    def own_code(folder):
        (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
        config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
        (folder / "config.json").write_text(json.dumps(config))

    def no_head(folder):
        weights = torch.load(folder / "pytorch_model.bin")
        torch.save({k: v for k, v in weights.items() if "bert" in k}, folder / "pytorch_model.bin")

    faults = [
        (own_code, "could not be read"),
        (lambda folder: torch.save(Touch(), folder / "pytorch_model.bin"), "could not be read"),
        (lambda folder: (folder / "vocab.txt").unlink(), "tokenizer"),
        (no_head, "not a fine-tuned classifier"),
    ]
    for n, (spoil, message) in enumerate(faults):
        spoil(folder := shutil.copytree(classifier, tmp_path / str(n)))
        with pytest.raises(Refusal, match=message):
            train(trial, scorer="transformer", model=folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("packing", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_damaged_zip_of_a_model_is_refused(classifier, tmp_path, trial, packing):
    with zipfile.ZipFile(file := tmp_path / "model.zip", "w", packing) as archive:
        archive.write(classifier / "config.json", "config.json")
    file.write_bytes(file.read_bytes()[:60] + b"\xff" * 20 + file.read_bytes()[80:])
    with pytest.raises(Refusal, match="neither a saved scorer nor"):
        train(trial, scorer="transformer", model=file)


def test_only_an_admin_has_a_model_downloaded():
    trial = labelled(labelled_notes())
    person = trial.member("cara", "coordinator")
    person.post(person.base + "train/", expect=202, scorer="transformer", model="no/such-model")
    with pytest.raises(Refusal, match="An admin must"):
        trial.finish(trial.study.jobs.last())
    person.post(person.base + "train/", expect=409, scorer="transformer", model="../../etc")
