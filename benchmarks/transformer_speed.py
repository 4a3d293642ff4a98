#!/usr/bin/env python3
"""Passages per CPU-second of the transformer scorer, beside the `transformers` pipeline.

Chartsift's time is that of the whole `screen` command, with its start and its check of the
shortcuts. The pipeline is timed on a random sample of the same passages, on the same model.
"""

import argparse
import csv
import gzip
import json
import random
import resource
import sys
import tempfile
import time
import zipfile
from contextlib import closing
from pathlib import Path

from drill import Product
from trial_commands import import_labels

from screening.learning.transformer import QUICK_MODEL
from screening.text.passages import cut

SAMPLE = 400


def passages_of(notes):
    return [text[start:end] for text in notes for start, end in cut(text)]


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def compare(name, product, folder, passages, *options):
    import torch
    from transformers import pipeline

    started, wall = children_cpu(), time.perf_counter()
    print(product.run("screen", "trial", *options))
    ours, wall = len(passages) / (children_cpu() - started), time.perf_counter() - wall
    torch.set_num_threads(1)
    classify = pipeline("text-classification", str(folder), device="cpu")
    sample = random.Random(0).sample(passages, SAMPLE)
    classify(sample[:5], truncation=True)
    started = time.process_time()
    classify(sample, truncation=True)
    theirs = SAMPLE / (time.process_time() - started)
    print(
        f"{name}: {len(passages):,} passages in {wall:.0f} s, {ours:,.1f} per CPU-second, "
        f"the pipeline {theirs:,.1f}, ratio {ours / theirs:.1f}",
        flush=True,
    )


def no_repeats(product, notes, model, number):
    """A classifier whose scores mean nothing here, and that flags next to nothing."""
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    folder = product.home / "classifier"
    classifier = AutoModelForSequenceClassification.from_pretrained(model)
    classifier.classifier.bias.data = torch.tensor([3.0, -3.0])
    classifier.save_pretrained(folder)
    AutoTokenizer.from_pretrained(model).save_pretrained(folder)
    with gzip.open(notes, "rt", encoding="utf-8") as file:
        distinct = sorted(set(passages_of(json.loads(line)["text"] for line in file)))
    passages = random.Random(1).sample(distinct, number)
    (product.home / "study.toml").write_text('slug = "trial"\n[[outcomes]]\nkey = "k"')
    with (product.home / "notes.csv").open("w", encoding="utf-8", newline="") as file:
        rows = ([n, "2021-01-01", text] for n, text in enumerate(passages))
        csv.writer(file).writerows([["patient_id", "note_date", "text"], *rows])
    product.run("study", "apply", product.home / "study.toml")
    product.run("import", "notes", "trial", product.home / "notes.csv")
    product.run("train", "trial", "--scorer", "transformer", "--model", folder)
    compare(f"No repeats, {model}", product, folder, passages)


def with_cascade(product, trial, model):
    product.run("study", "apply", trial / "study.toml")
    for content in ("roster", "notes"):
        product.run("import", content, "trial", trial / f"{content}.csv")
    import_labels(product, trial, notes=1500)
    saved = product.home / "scorer.zip"
    print(
        product.run("train", "trial", "--scorer", "transformer", "--model", model, "--save", saved)
    )
    print(f"Fine-tuned in {product.seconds['train']:.0f} s")
    zipfile.ZipFile(saved).extractall(folder := product.home / "classifier")
    with (trial / "notes.csv").open(encoding="utf-8", newline="") as file:
        passages = passages_of(note["text"] for note in csv.DictReader(file))
    compare(f"Cascade, {model}", product, folder, passages, "--cascade")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=Path, help="gzipped JSON Lines, for text with no repeats")
    parser.add_argument("--passages", type=int, default=12_000)
    parser.add_argument("--base", default="google-bert/bert-base-uncased")
    parser.add_argument("--trial", type=Path, help="from make_trial.py, for the cascade")
    args = parser.parse_args()
    for given, measure in [
        (args.notes, lambda p: no_repeats(p, args.notes, args.base, args.passages)),
        (args.trial, lambda p: with_cascade(p, args.trial.resolve(), QUICK_MODEL)),
    ]:
        if given:
            with (
                tempfile.TemporaryDirectory() as home,
                closing(Product(f"{sys.executable} -m chartsift", Path(home))) as product,
            ):
                measure(product)
