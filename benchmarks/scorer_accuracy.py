#!/usr/bin/env python3
"""Average precision of the trained scorers, on sentences with a pmid, split, text and label."""

import argparse
import csv
import gzip
import tempfile
import time
from pathlib import Path

from sklearn.metrics import average_precision_score

from screening.learning.evaluation import Example, fitted_on
from screening.learning.linear import LinearModel


def report(name, test, scorer):
    started, scores = time.perf_counter(), scorer([each.text for each in test])
    speed = len(test) / (time.perf_counter() - started)
    precision = average_precision_score([each.label for each in test], scores)
    print(f"{name}: average precision {precision:.3f} on {len(test):,} test sentences,", end=" ")
    print(f"{speed:,.0f} a second", flush=True)
    return scores


def finished(steps):
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value


def transformer(name, train, test, cores, folder):
    from screening.learning.transformer import INT8
    from screening.learning.transformer.classifier import Classifier, use_cores
    from screening.learning.transformer.finetuning import fine_tune
    from screening.learning.transformer.int8 import int8_engine
    from screening.learning.transformer.sources import from_hub
    from screening.learning.transformer.windows import scores

    use_cores(cores)
    source = Path(name) if Path(name).is_dir() else from_hub(name, may_download=True)
    started = time.process_time()
    model, found = finished(fine_tune(lambda: Classifier(source, to_train=True), train, seed=0))
    minutes = (time.process_time() - started) / 60
    print(f"fine-tuned in {minutes:.0f} CPU-minutes, {found['passes']} passes")
    model.save(folder)
    model.save_int8(folder)
    engine = int8_engine((folder / INT8).read_bytes(), cores)
    full = report(f"transformer, full precision on {model.device}", test, model.scores)
    int8 = report("transformer, int8", test, lambda texts: scores(texts, model.windows, engine))
    kept = [quick >= 0.5 for exact, quick in zip(full, int8, strict=True) if exact >= 0.5]
    print(f"int8 alone keeps {sum(kept):,} of the full model's {len(kept):,} flags")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path, help="a gzipped CSV")
    parser.add_argument("--model", help="also fine-tune this encoder, by name or folder")
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the fine-tuned model")
    options = parser.parse_args()
    with gzip.open(options.sentences, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    train, test = (
        [Example(r["text"], r["label"] == "1", int(r["pmid"])) for r in rows if r["split"] == s]
        for s in ("train", "test")
    )
    started = time.perf_counter()
    linear = fitted_on(train, LinearModel.fit)
    print(f"linear: trained on {len(train):,} sentences in {time.perf_counter() - started:.1f} s")
    report("linear", test, linear.scores)
    if options.model:
        with tempfile.TemporaryDirectory() as scratch:
            transformer(options.model, train, test, options.cores, options.keep or Path(scratch))
