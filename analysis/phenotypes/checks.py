"""A method's answers against the labels, as plain values to store."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.phenotypes.labels import PatientLabel
from analysis.stats import accuracy
from analysis.stats.agreement import confusion
from analysis.stats.design import Design

A_MONTH = 31
TIMINGS = ("Before", "Within a month", "After", "Never")


def check(
    name: str,
    labels: Sequence[PatientLabel],
    is_case: NDArray[Any],
    score: NDArray[Any] | None = None,
) -> dict[str, Any]:
    truth = np.array([each.is_case for each in labels], dtype=bool)
    cells = [int((t & p).sum()) for t in (truth, ~truth) for p in (is_case, ~is_case)]
    found = {
        "name": name,
        "cells": cells,
        **{k: asdict(v) for k, v in vars(confusion(*cells)).items()},
    }
    if score is not None and len(labels):
        everyone = Design(np.zeros(len(labels)), np.ones(len(labels)))
        units = accuracy.Units(np.arange(len(labels)), truth, score.astype(float))
        found["auc"] = asdict(accuracy.auc(everyone, units))
    return found


def timeliness(
    name: str, labels: Sequence[PatientLabel], is_case: NDArray[Any], onsets: NDArray[Any]
) -> dict[str, Any]:
    """For the labelled cases that have an onset date. A case found with no date is left out."""
    timings, delays = Counter[str](), []
    for label, found, onset in zip(labels, is_case, onsets.tolist(), strict=True):
        if label.is_case and label.onset and not found:
            timings["Never"] += 1
        elif label.is_case and label.onset and onset:
            delays.append(delay := onset - label.onset.toordinal())
            timings[TIMINGS[(delay >= -A_MONTH) + (delay > A_MONTH)]] += 1
    return {"name": name, "counts": [timings[each] for each in TIMINGS], "delays": sorted(delays)}
