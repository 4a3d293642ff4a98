"""Fine-tuning an encoder, stopped early on patients that it does not learn from."""

import math
import random
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from sklearn.metrics import average_precision_score, log_loss
from transformers import get_linear_schedule_with_warmup

from screening.learning import evaluation
from screening.learning.evaluation import Example
from screening.learning.linear import LinearModel
from screening.learning.transformer.classifier import Classifier
from screening.learning.transformer.windows import Window, log_odds

BATCH, _HEAD_RATE = 16, 1e-3
# A few hundred labels need more passes than thousands do.
FEWEST_PASSES, MOST_PASSES, STEPS_WANTED = 3, 20, 300
NEGATIVES_PER_POSITIVE, FEWEST_NEGATIVES = 10, 4000
_SCORED_AT_A_TIME = 200

Step = tuple[str, float]


def fine_tune(
    fresh: Callable[[], Classifier], examples: Sequence[Example], seed: int
) -> Generator[Step, None, tuple[Classifier, dict[str, Any]]]:
    """Learns from three fifths of the patients, stops by one fifth and reports on the last.

    Then it starts again, and learns from all of them for as long as was best.
    """
    learning, stopping, testing = evaluation.three_ways(examples)
    learning, stopping = _thinned(learning, seed), _thinned(stopping, seed)
    planned = math.ceil(STEPS_WANTED * BATCH / len(learning))
    planned = min(MOST_PASSES, max(FEWEST_PASSES, planned))
    patience = max(2, planned // 4)

    model, best, best_pass, weights = _seeded(fresh, seed), (-1.0, 0.0), 0, {}
    truth = [each.label for each in stopping]
    for number, steps in enumerate(_passes(model, learning, planned, seed), 1):
        for done in steps:
            yield "learning, with some patients held out", done
        given = yield from _scored(model, stopping, "learning, with some patients held out", done)
        # Few labels are soon ranked perfectly, and the loss then tells the passes apart.
        merit = round(average_precision_score(truth, given), 3), -log_loss(truth, given)
        if merit > best:
            best, best_pass = merit, number
            weights = {name: each.cpu().clone() for name, each in model.state_dict().items()}
        elif number - best_pass >= patience:
            break
    model.load_state_dict(weights)
    given = yield from _scored(model, testing, "testing on held-out patients")
    report = evaluation.held_out_report(testing, given) | {"passes": best_pass}
    del model, weights

    # As much learning as the best pass had, with a rate that falls all the way to nothing.
    model, final = _seeded(fresh, seed), round(best_pass * (2 - best_pass / planned))
    for steps in _passes(model, _thinned(examples, seed), final, seed):
        for done in steps:
            yield "learning from all the labels", done
    return model, report


def _seeded(fresh: Callable[[], Classifier], seed: int) -> Classifier:
    torch.manual_seed(seed)
    return fresh()


def _scored(
    model: Classifier, examples: Sequence[Example], step: str, fraction: float | None = None
) -> Generator[Step, None, list[float]]:
    given: list[float] = []
    for at in range(0, len(examples), _SCORED_AT_A_TIME):
        yield step, fraction or at / len(examples)
        texts = [each.text for each in examples[at : at + _SCORED_AT_A_TIME]]
        given += model.scores(texts)
    return given


def _thinned(examples: Sequence[Example], seed: int) -> list[Example]:
    """Of too many negatives, it keeps those most like the event, and as many at random."""
    positives = [each for each in examples if each.label]
    negatives = [each for each in examples if not each.label]
    half = max(FEWEST_NEGATIVES, NEGATIVES_PER_POSITIVE * len(positives)) // 2
    if len(negatives) <= 2 * half:
        return list(examples)
    likeness = evaluation.fitted_on(examples, LinearModel.fit).scores([n.text for n in negatives])
    ranked = [negatives[n] for n in np.argsort(likeness)[::-1]]
    return positives + ranked[:half] + random.Random(seed).sample(ranked[half:], half)


def _passes(
    model: Classifier, examples: Sequence[Example], planned: int, seed: int
) -> Iterator[Iterator[float]]:
    """For each pass, its steps. Each step gives the share of the planned steps that is done."""
    cut = [(model.windows.of(each.text), float(each.label)) for each in examples]
    total, rng = planned * math.ceil(len(cut) / BATCH), random.Random(seed)
    # Fixed word vectors halve a small model's work, and few labels could not improve them.
    model.model.get_input_embeddings().requires_grad_(False)
    learned = [each for each in model.parameters() if each.requires_grad]
    # BERT's usual rate, and a higher one for a narrower model.
    rate = 2e-5 * min(5.0, (768 / model.model.config.hidden_size) ** 2)
    # The layers on top of the encoder start untrained, and must move faster.
    inner = {
        id(each) for name, each in model.model.base_model.named_parameters() if "pooler" not in name
    }
    groups = [
        {"params": [each for each in learned if id(each) in inner], "lr": rate},
        {"params": [each for each in learned if id(each) not in inner], "lr": _HEAD_RATE},
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, total // 10, total)

    def steps() -> Iterator[float]:
        for batch in _batches(cut, rng):
            ids, mask = _padded(model, [_strongest(model, windows) for windows, _ in batch])
            labels = torch.tensor([label for _, label in batch], device=model.device)
            model.train()
            with torch.autocast(model.device.type, torch.bfloat16, _has_bfloat16(model.device)):
                odds = model(ids, mask)
            torch.nn.functional.binary_cross_entropy_with_logits(odds, labels).backward()
            torch.nn.utils.clip_grad_norm_(learned, 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
            yield schedule.last_epoch / total

    return (steps() for _ in range(planned))


def _batches(
    cut: list[tuple[list[Window], float]], rng: random.Random
) -> list[list[tuple[list[Window], float]]]:
    """At random, but of about one length, so that little is padded."""
    ordered = sorted(cut, key=lambda each: len(each[0][0]) * rng.uniform(0.8, 1.2))
    batches = [ordered[at : at + BATCH] for at in range(0, len(ordered), BATCH)]
    return rng.sample(batches, len(batches))


def _strongest(model: Classifier, windows: list[Window]) -> Window:
    """A long passage scores as its highest window, so that is the one to learn from."""
    return windows[int(log_odds(windows, model.engine).argmax()) if len(windows) > 1 else 0]


def _padded(model: Classifier, windows: list[Window]) -> tuple[torch.Tensor, torch.Tensor]:
    lengths = torch.tensor([len(window) for window in windows])
    ids = torch.nn.utils.rnn.pad_sequence(
        [torch.tensor(window) for window in windows], True, model.tokenizer.pad_token_id or 0
    )
    mask = torch.arange(ids.shape[1]) < lengths[:, None]
    return ids.to(model.device), mask.long().to(model.device)


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware, where it about doubles the speed. Emulated, it is slower."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
