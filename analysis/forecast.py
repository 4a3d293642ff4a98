"""How many more passages the queue will serve, found by playing it forward.

The share of yes falls as a review goes on, since patients leave the queue at their event. So the
chance of a yes is learned apart for each situation: how many flagged passages the patient has,
whether one was already confirmed, and how many were read before.
"""

import random
from collections import Counter
from collections.abc import Sequence
from datetime import date
from functools import cache

from abstraction.stopping import FINDINGS, Passage, Rule

# A situation's own rate takes over from the broader one after about this many verdicts.
_PRIOR_WEIGHT = 4
_STEPS_WANTED = 40_000
_MOST_RUNS = 200

Situation = tuple[int, bool, int]


def _situation(flagged: int, confirmed: bool, read: int) -> Situation:
    return flagged.bit_length(), confirmed, read.bit_length()


def reads_left(rule: Rule, charts: Sequence[Sequence[Passage]]) -> float:
    """Each chart is one patient's flagged passages, in queue order."""
    seen: Counter[tuple[object, ...]] = Counter()
    yes: Counter[tuple[object, ...]] = Counter()
    open_charts = []
    for passages in charts:
        confirmed, read = False, 0
        for passage in passages:
            if passage.answer in (*FINDINGS, "no"):
                situation = _situation(len(passages), confirmed, read)
                seen[situation] += 1
                yes[situation] += passage.answer != "no"
                confirmed, read = confirmed or passage.answer != "no", read + 1
        if unread := rule.standing(passages).unread:
            open_charts.append((len(passages), confirmed, read, unread))
    for counts in (seen, yes):
        for key, number in list(counts.items()):
            counts.update({key[:2]: number, (): number})

    @cache
    def chance(flagged: int, confirmed: bool, read: int) -> float:
        situation, rate = _situation(flagged, confirmed, read), 0.0
        for group in ((), situation[:2], situation):
            rate = (yes[group] + _PRIOR_WEIGHT * rate) / (seen[group] + _PRIOR_WEIGHT)
        return rate

    @cache
    def stays_open(event: date, other: date) -> bool:
        return rule.could_change([Passage(0, event, 0, "yes")], other)

    unread_in_all = sum(len(chart[3]) for chart in open_charts)
    runs = min(_MOST_RUNS, 1 + _STEPS_WANTED // (unread_in_all + 1))
    draw, served = random.Random(0).random, 0
    for flagged, confirmed, read, unread in open_charts * runs:
        event = None
        for passage in unread:
            if event is None or stays_open(event, passage.date):
                served += 1
                if draw() < chance(flagged, confirmed, read):
                    event, confirmed = passage.date, True
                read += 1
    return served / runs
