"""How well a scorer does on patients that it was not trained on."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

FOLDS = 5
FEWEST_EXAMPLES = 10
SENSITIVITIES = (0.8, 0.9, 0.95)
_TOO_FEW_PATIENTS = "The labels come from too few patients to hold any of them out."


class TooFew(Exception):
    """Why the labels are not enough, in words for the user."""


class Example(NamedTuple):
    text: str
    label: bool
    patient: int


def check_enough(examples: Sequence[Example]) -> None:
    for label in (True, False):
        patients = [each.patient for each in examples if each.label == label]
        if len(patients) < FEWEST_EXAMPLES or len(set(patients)) < FOLDS:
            raise TooFew(
                f"Training needs at least {FEWEST_EXAMPLES} passages labelled 1 and "
                f"{FEWEST_EXAMPLES} labelled 0, each from {FOLDS} patients or more. Labelled "
                f"{label:d} so far: {len(patients):,}, from {len(set(patients)):,} patients. "
                "Read a training sample, or import labels that name notes or passages."
            )


def folds(examples: Sequence[Example]) -> list[tuple[list[Example], list[int]]]:
    """For each fold, what to train on and the positions to score. No patient is in both."""
    _, labels, patients = zip(*examples, strict=True)
    splitter = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0)
    splits = splitter.split(labels, labels, groups=patients)
    return [([examples[n] for n in train], test.tolist()) for train, test in splits]


def three_ways(examples: Sequence[Example]) -> tuple[list[Example], list[Example], list[Example]]:
    """Three fifths of the patients, and two other fifths that each hold both labels."""
    parts = [[examples[n] for n in held_out] for _, held_out in folds(examples)]
    mixed = [part for part in parts if len({each.label for each in part}) == 2]
    if len(mixed) < 3:
        raise TooFew(_TOO_FEW_PATIENTS)
    rest = [each for part in parts if part not in mixed[:2] for each in part]
    return rest, mixed[0], mixed[1]


def cross_validated(
    examples: Sequence[Example], fit: Callable[[list[str], list[bool]], Any]
) -> Generator[float, None, list[float]]:
    """Each example's score from a model that never saw its patient. Yields the share done."""
    scores = np.zeros(len(examples))
    for n, (training, held_out) in enumerate(folds(examples)):
        yield n / FOLDS
        if len({each.label for each in training}) < 2:
            raise TooFew(_TOO_FEW_PATIENTS)
        scores[held_out] = fitted_on(training, fit).scores([examples[i].text for i in held_out])
    return scores.tolist()


def fitted_on(examples: Sequence[Example], fit: Callable[[list[str], list[bool]], Any]) -> Any:
    return fit([each.text for each in examples], [each.label for each in examples])


def sizes(examples: Sequence[Example]) -> dict[str, int]:
    return {
        "passages": len(examples),
        "positive": sum(each.label for each in examples),
        "patients": len({each.patient for each in examples}),
    }


def held_out_report(examples: Sequence[Example], scores: Sequence[float]) -> dict[str, Any]:
    truth, given = np.array([each.label for each in examples]), np.array(scores)
    thresholds = [
        float(np.quantile(given[truth], 1 - aim, method="lower")) for aim in SENSITIVITIES
    ]
    return {
        "held_out": sizes(examples),
        "average_precision": float(average_precision_score(truth, given)),
        "auc": float(roc_auc_score(truth, given)),
        "thresholds": [
            {
                "threshold": each,
                "sensitivity": float((given[truth] >= each).mean()),
                "ppv": float(truth[given >= each].mean()),
            }
            for each in sorted({*thresholds, 0.5}, reverse=True)
            if (given >= each).any()
        ],
    }
