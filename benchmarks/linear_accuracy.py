#!/usr/bin/env python3
"""Average precision of the linear scorer on sentences with the columns split, text and label."""

import argparse
import csv
import gzip
import time
from pathlib import Path

from sklearn.metrics import average_precision_score

from screening.learning.linear import LinearModel

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path, help="a gzipped CSV")
    with gzip.open(parser.parse_args().sentences, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    train, test = ([row for row in rows if row["split"] == name] for name in ("train", "test"))
    started = time.perf_counter()
    model = LinearModel.fit([row["text"] for row in train], [row["label"] == "1" for row in train])
    print(f"trained on {len(train):,} sentences in {time.perf_counter() - started:.1f} s")
    scores = model.scores([row["text"] for row in test])
    precision = average_precision_score([row["label"] == "1" for row in test], scores)
    print(f"average precision on {len(test):,} test sentences: {precision:.3f}")
