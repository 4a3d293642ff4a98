#!/usr/bin/env python3
"""Time medspaCy on a seeded sample of the notes of a trial from make_trial.py.

Run with the Python of an environment that has medspacy==1.3.1. Uses its default
pipeline (sentence splitter, target matcher, ConText) with the trial's terms, in one
process. Words are separated by whitespace. Prints its figures as JSON.
"""

import argparse
import csv
import heapq
import json
import logging
import random
import time
import tomllib
from pathlib import Path

import medspacy
from loguru import logger
from medspacy.ner import TargetRule
from spacy.language import Language

WARM_UP = 20


def sample_notes(trial: Path, count: int) -> list[str]:
    rng = random.Random(0)
    with (trial / "notes.csv").open(encoding="utf-8", newline="") as file:
        texts = (note["text"] for note in csv.DictReader(file))
        return heapq.nsmallest(count, texts, key=lambda _: rng.random())


def build_pipeline(trial: Path) -> Language:
    study = tomllib.loads((trial / "study.toml").read_text(encoding="utf-8"))
    rules = [
        TargetRule(term, outcome["key"])
        for outcome in study["outcomes"]
        for term in outcome["terms"]
    ]
    nlp: Language = medspacy.load()
    nlp.get_pipe("medspacy_target_matcher").add(rules)
    return nlp


def count_mentions(nlp: Language, notes: list[str]) -> int:
    return sum(len(doc.ents) for doc in nlp.pipe(notes))


def measure(trial: Path, count: int) -> dict[str, int]:
    nlp = build_pipeline(trial)
    sample = sample_notes(trial, WARM_UP + count)
    count_mentions(nlp, sample[:WARM_UP])
    notes = sample[WARM_UP:]
    started, cpu_started = time.perf_counter(), time.process_time()
    mentions = count_mentions(nlp, notes)
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    words = sum(len(note.split()) for note in notes)
    return {
        "words": words,
        "mentions": mentions,
        "words_per_cpu_second": round(words / cpu_seconds),
        "words_per_second": round(words / seconds),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", type=Path, help="a folder written by make_trial.py")
    parser.add_argument("--notes", type=int, default=60)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    logger.remove()  # the sentence splitter logs every sentence through loguru
    print(json.dumps(measure(args.trial, args.notes)))
