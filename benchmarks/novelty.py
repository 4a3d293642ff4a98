#!/usr/bin/env python3
"""How well new sentences are found in real notes that a seeded program copies forward and edits.

NOTES is gzipped JSON Lines with a `text` in each line. With --trial, time a synthetic trial too.
"""

import argparse
import csv
import gzip
import json
import random
import re
import textwrap
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

from screening.text.novelty import compare, proportions

NOTES_IN_A_SERIES = 4
# The truth must not depend on the splitter under test.
END = re.compile(r"(?<=[a-z]{4}\.)\s+(?=[A-Z]|\d\d?\.\s)|\n\s*\n")


def swap(**pairs: str) -> tuple[str, Callable[[re.Match[str]], str]]:
    return rf"\b(?:{'|'.join(pairs)})\b", lambda word: pairs[word[0]]


CHANGES = {
    "number changed": (r"\d+", lambda number: str(int(number[0]) + 1)),
    "number removed": (r" \d+(?= )", lambda _: ""),
    "negation removed": (r"\b(?:[Nn]o|not|never|without) ", lambda _: ""),
    "negation added": (r"\b(?:is|was|are|were) (?!no)", lambda verb: verb[0] + "not "),
    "side changed": swap(left="right", right="left"),
    "uncertainty added": (r"\b(?:is|was|has|with) ", lambda word: word[0] + "possibly "),
    "word replaced": (r"\b[a-z]{6,}\b", lambda _: "granular"),
}
VARIANTS = {
    "case": (r"(?s).+", lambda sentence: sentence[0].upper()),
    "spacing": (r" ", lambda _: "   "),
    "tense": (r"\b([a-z]{2,}(?:[nrs]t|[mnkl]))ed\b", lambda verb: verb[1] + "s"),
    "plural": (r"\b[a-z]+(?:ion|ent|ure)\b", lambda noun: noun[0] + "s"),
    "stop word": (r"\b(?:[Tt]he|an) ", lambda _: ""),
}


def sentences_of(text: str) -> list[str]:
    return [" ".join(part.split()) for part in END.split(text) if part.strip()]


def carried(sentence: str, rng: random.Random) -> tuple[str, str, str]:
    """What is carried on, what the next note shows, and what was done. Variants do not last."""
    edits = rng.choices([{}, VARIANTS, CHANGES], [70, 15, 15])[0]
    for kind in rng.sample(list(edits), len(edits)):
        pattern, replacement = edits[kind]
        if places := list(re.finditer(pattern, sentence)):
            place = rng.choice(places)
            shown = sentence[: place.start()] + replacement(place) + sentence[place.end() :]
            return shown if kind in CHANGES else sentence, shown, kind
    return sentence, sentence, "copied"


def laid_out(sentences: list[str], rng: random.Random) -> tuple[str, list[tuple[int, int]]]:
    """Paragraphs at a width of this note's own, and where each sentence is."""
    text, spans = "", []
    for sentence in sentences:
        spans.append((len(text), len(text) + len(sentence)))
        text += sentence + (" " if sentence[-1] == "." and rng.random() < 0.8 else "\n\n")
    width = rng.choice([60, 72, 80, 100, 10**6])
    # Only spaces turn into line ends, so the offsets hold.
    options = {"drop_whitespace": False, "break_long_words": False, "break_on_hyphens": False}
    wrapped = []
    for paragraph in text.split("\n"):
        lines = textwrap.wrap(paragraph, width, **options)
        ended = [line[:-1] + "\n" if line.endswith(" ") else line for line in lines[:-1]]
        wrapped.append("".join(ended + lines[-1:]))
    return "\n".join(wrapped), spans


def accuracy(notes: list[str]) -> None:
    rng, total, called_new = random.Random(1), Counter(), Counter()
    for first in notes:
        sentences = sentences_of(first)
        earlier, written = [first], {sentence.lower() for sentence in sentences}
        for _ in range(NOTES_IN_A_SERIES - 1):
            edited = [carried(sentence, rng) for sentence in sentences if rng.random() < 0.9]
            others = sentences_of(rng.choice(notes))
            for added in rng.sample(others, min(len(others), len(sentences) // 5 + 1)):
                edited.insert(rng.randint(0, len(edited)), (added, added, "added"))
            text, spans = laid_out([shown for _, shown, _ in edited], rng)
            sentences = [sentence for sentence, _, _ in edited]
            new = [each for each in compare(text, earlier) if each.is_new]
            for (sentence, _, kind), (start, end) in zip(edited, spans, strict=True):
                # An edit or an addition can give a sentence that the series already holds.
                is_repeat = (kind in CHANGES or kind == "added") and sentence.lower() in written
                kind = "copied" if is_repeat else kind
                total[kind] += 1
                called_new[kind] += any(each.start < end and start < each.end for each in new)
            earlier.append(text)
            written.update(sentence.lower() for sentence in sentences)
    print("| Sentence | Count | Shown as new | Shown as copied |\n|---|---|---|---|")
    for kind in ["added", *CHANGES, "copied", *VARIANTS]:
        counts = total[kind], called_new[kind], total[kind] - called_new[kind]
        print(f"| {kind.capitalize()} |", " | ".join(f"{count:,}" for count in counts), "|")
    found, true = (sum(each[kind] for kind in ["added", *CHANGES]) for each in (called_new, total))
    called = called_new.total()
    print(f"Precision {found / called:.3f}, recall {found / true:.3f}", end=", ")
    print(f"F1 {2 * found / (called + true):.3f}")
    missed = sum(total[k] - called_new[k] for k in CHANGES if k.startswith(("number", "negation")))
    print(f"Changed numbers or negations shown as copied: {missed}")


def seconds(work: Callable[[], object], times: int = 1) -> float:
    start = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - start) / times


def speed(trial: Path, every: int) -> None:
    csv.field_size_limit(2**30)
    by_patient = defaultdict(list)
    with (trial / "notes.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            by_patient[row["patient_id"]].append((row["note_date"], row["text"]))
    charts = [[text for _, text in sorted(chart)] for chart in list(by_patient.values())[::every]]
    notes = [text for chart in charts for text in chart]
    took = seconds(lambda: [list(proportions(chart, 10)) for chart in charts])
    print(f"{len(notes):,} notes, {sum(len(text.split()) for text in notes):,} words: {took:.1f} s")
    for count in (500, 2000):
        chart = islice(cycle(notes), count)
        took = seconds(lambda chart=chart: list(proportions(chart, 10)))
        print(f"One patient with {count:,} notes: {took:.2f} s")
    long = [text[:9000] for text in notes if len(text) >= 9000][:21]
    took = seconds(lambda: compare(long[-1], long[:-1]), 20)
    print(f"A note of 9 kB against 20 others: {took * 1000:.0f} ms")
    short = [text[:400] for text in long[:4]]
    edited = short[0].replace(" ", " not ", 1)
    took = seconds(lambda: compare(edited, short), 2000)
    print(f"An edited passage of 400 characters against 4: {took * 1000:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notes", type=Path)
    parser.add_argument("--half", choices=["development", "test"], default="test")
    parser.add_argument("--trial", type=Path, metavar="DIR")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="time every Nth patient")
    args = parser.parse_args()
    with gzip.open(args.notes, "rt", encoding="utf-8") as file:
        notes = [json.loads(line)["text"] for line in file]
    accuracy(notes[args.half == "test" :: 2])
    if args.trial:
        speed(args.trial, args.every)


if __name__ == "__main__":
    main()
