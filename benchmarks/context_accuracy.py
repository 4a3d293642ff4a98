#!/usr/bin/env python3
"""F1 of each context on labelled sentences, for Chartsift or (with --medspacy) for medspaCy.

The CSV has the columns of the NegEx test kit: report, concept, sentence, negation, temporality
and experiencer. The kit writes each concept in capitals. That locates it, and is then undone.
"""

import argparse
import csv
import logging
import re
from collections.abc import Callable
from pathlib import Path

TRUTH = {
    "negated": ("negation", "Negated"),
    "historical": ("temporality", "Historical"),
    "hypothetical": ("temporality", "Not particular"),
    "other_person": ("experiencer", "Other"),
}
Judge = Callable[[str, int, int], set[str]]


def chartsift() -> Judge:
    from screening.text.context import NoteText
    from screening.text.rules import RuleSet

    rules = RuleSet([])
    return lambda text, start, end: rules.context(NoteText(text), start, end)


def medspacy_default() -> Judge:
    import medspacy
    from loguru import logger

    logging.disable(logging.WARNING)
    logger.remove()
    nlp = medspacy.load()
    names = {
        "negated": "is_negated",
        "historical": "is_historical",
        "hypothetical": "is_hypothetical",
        "other_person": "is_family",
    }

    def judge(text: str, start: int, end: int) -> set[str]:
        doc = nlp(text, disable=["medspacy_context"])
        doc.ents = [doc.char_span(start, end, "concept", alignment_mode="expand")]
        found = nlp.get_pipe("medspacy_context")(doc).ents[0]
        return {name for name, flag in names.items() if getattr(found._, flag)}

    return judge


def judged(row: dict[str, str], judge: Judge) -> set[str]:
    """A concept that is missing from its sentence counts as having no context."""
    text, pattern = row["sentence"], r"\s+".join(map(re.escape, row["concept"].upper().split()))
    found = re.search(pattern, text) or re.search(pattern, text, re.IGNORECASE)
    if not found:
        return set()
    start, end = found.span()
    plain = text if text.isupper() else text[:start] + text[start:end].lower() + text[end:]
    return judge(plain, start, end)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path)
    parser.add_argument("--medspacy", action="store_true", help="run with a Python that has it")
    args = parser.parse_args()
    with args.sentences.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    judge = medspacy_default() if args.medspacy else chartsift()
    results = [(row, judged(row, judge)) for row in rows]
    # The cue lists were written with only reports 1, 5, 9 and so on in view.
    for part, keep in (("all", (1, 3)), ("seen", (1,)), ("held out", (3,))):
        scores = []
        for context, (column, label) in TRUTH.items():
            pairs = [
                (r[column] == label, context in found)
                for r, found in results
                if int(r["report"]) % 4 in keep
            ]
            true, given = sum(t for t, _ in pairs), sum(g for _, g in pairs)
            f1 = f"{2 * sum(t and g for t, g in pairs) / (true + given):.3f}" if true else "-"
            scores.append(f"{context} {f1} (n={true})")
        print(f"{part:<9}", "  ".join(scores))
