"""The stop rules: which of a patient's passages can still change the patient's result."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple


class Passage(NamedTuple):
    id: int
    date: date
    place: int
    answer: str


class Standing(NamedTuple):
    # The confirmed passage that gives the result.
    event: Passage | None
    # Those that could still change it, in queue order.
    unread: list[Passage]
    unsure: list[Passage]


def closes(stop: str, confirmed: date, other: date) -> bool:
    """Whether a yes on one day makes a passage of another day irrelevant."""
    return stop == "any" or (stop == "first" and other >= confirmed)


def standing(stop: str, passages: Sequence[Passage]) -> Standing:
    confirmed = (passage for passage in passages if passage.answer == "yes")
    event = min(confirmed, key=lambda passage: (passage.date, passage.place), default=None)
    matter = [p for p in passages if event is None or not closes(stop, event.date, p.date)]
    matter.sort(key=lambda passage: passage.place)
    return Standing(
        event, [p for p in matter if not p.answer], [p for p in matter if p.answer == "unsure"]
    )
