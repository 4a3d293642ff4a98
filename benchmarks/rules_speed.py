#!/usr/bin/env python3
"""Words per CPU-second of rules with context and sections, beside medspaCy, on real notes.

The 200 terms are a seeded draw from the 1,000 commonest words of six letters or more.
"""

import argparse
import gzip
import json
import logging
import random
import re
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

Count = Callable[[str], int]


def chartsift(terms: list[str]) -> Count:
    from screening.text.context import NoteText
    from screening.text.passages import cut
    from screening.text.rules import RuleSet

    rules = RuleSet(terms)
    return lambda text: sum(1 for _ in rules.in_context(NoteText(text), cut(text)))


def medspacy_pipeline(terms: list[str], *, plain_sentences: bool) -> Count:
    import medspacy
    from loguru import logger
    from medspacy.ner import TargetRule

    logging.disable(logging.WARNING)
    logger.remove()
    nlp = medspacy.load()
    if plain_sentences:
        nlp.remove_pipe("medspacy_pyrush")
        nlp.add_pipe("sentencizer", first=True)
    nlp.get_pipe("medspacy_target_matcher").add([TargetRule(term, "term") for term in terms])
    return lambda text: len(nlp(text).ents)


def speed(count: Count, notes: list[str]) -> float:
    for note in notes[:20]:
        count(note)
    started = time.process_time()
    mentions = sum(map(count, notes[20:]))
    seconds, words = time.process_time() - started, sum(len(note.split()) for note in notes[20:])
    assert mentions
    return words / seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notes", type=Path, help="gzipped JSON Lines, each with a text")
    parser.add_argument("--medspacy", metavar="PYTHON", help="a Python with medspacy==1.3.1")
    parser.add_argument("--as-peer", choices=["default", "sentencizer"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    with gzip.open(args.notes, "rt", encoding="utf-8") as lines:
        notes = [json.loads(line)["text"] for line in lines]
    rng = random.Random(0)
    rng.shuffle(notes)
    common = Counter(re.findall(r"[a-z]{6,}", " ".join(notes).lower())).most_common(1000)
    terms = rng.sample([word for word, _ in common], 200)
    if args.as_peer:
        print(
            speed(medspacy_pipeline(terms, plain_sentences=args.as_peer != "default"), notes[:170])
        )
    else:
        ours = speed(chartsift(terms), notes)
        print(f"Chartsift: {ours:,.0f} words per CPU-second")
        for name in ("default", "sentencizer") if args.medspacy else ():
            command = [args.medspacy, __file__, args.notes, "--as-peer", name]
            theirs = float(subprocess.check_output(command).split()[-1])
            print(f"medspaCy, {name}: {theirs:,.0f}, a ratio of {ours / theirs:.0f}")
