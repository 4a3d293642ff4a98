"""How well a scorer does on patients that it was not trained on."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

FOLDS = 5
FEWEST_EXAMPLES = 10
SENSITIVITIES = (0.8, 0.9, 0.95)


class Example(NamedTuple):
    text: str
    label: bool
    patient: int


def shortfall(examples: Sequence[Example]) -> str | None:
    """Why these are too few to learn from and to check, if so."""
    for label in (True, False):
        patients = [each.patient for each in examples if each.label == label]
        if len(patients) < FEWEST_EXAMPLES or len(set(patients)) < FOLDS:
            return (
                f"Training needs at least {FEWEST_EXAMPLES} passages labelled 1 and "
                f"{FEWEST_EXAMPLES} labelled 0, each from {FOLDS} patients or more. Labelled "
                f"{label:d} so far: {len(patients):,}, from {len(set(patients)):,} patients."
            )
    return None


def folds(examples: Sequence[Example]) -> list[tuple[list[Example], list[int]]]:
    """For each fold, what to train on and the positions to score. No patient is in both."""
    _, labels, patients = zip(*examples, strict=True)
    splits = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0).split(
        labels, labels, patients
    )
    return [([examples[n] for n in train], test.tolist()) for train, test in splits]


def fitted_on(examples: Sequence[Example], fit: Callable[[list[str], list[bool]], Any]) -> Any:
    return fit([each.text for each in examples], [each.label for each in examples])


def held_out_report(examples: Sequence[Example], scores: Sequence[float]) -> dict[str, Any]:
    truth, given = np.array([each.label for each in examples]), np.array(scores)
    thresholds = [
        float(np.quantile(given[truth], 1 - aim, method="lower")) for aim in SENSITIVITIES
    ]
    return {
        "passages": len(examples),
        "positive": int(truth.sum()),
        "patients": len({each.patient for each in examples}),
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
