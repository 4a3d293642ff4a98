"""A passage's answer, from the verdicts on it and on its copies."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

from abstraction.models import Answer, Protocol, Verdict
from abstraction.stopping import ALWAYS, DISPUTED, GAP, Rule
from studies.details import EVENT_DATE, read_values
from studies.models import Choices

Kind = Verdict.Kind


class Given(NamedTuple):
    id: int
    item: int
    user: int
    kind: str
    answer: str
    replaces: int | None
    version: int
    predates: bool
    second_read: str
    values: Mapping[str, Any] | None


# Where a Given's fields are, from a verdict.
GIVEN = [*Given._fields[:6], "protocol__version", "predates", "second_read", "details__values"]


class Settled(NamedTuple):
    answer: str = ""
    found_on: date | None = None
    first_reader: int | None = None
    # The verdict that gives the answer, or the last of those that need a decision.
    verdict_id: int | None = None


def rule_of(choices: Choices, index_date: date | None, end_date: date | None) -> Rule:
    hits, exclusions = choices.windows(index_date, end_date)
    return Rule(
        choices.stop,
        choices.asks_date,
        hits or ALWAYS,
        (exclusions or ALWAYS) if choices.measure else None,
        choices.wins == Choices.Wins.EXCLUSION,
        any(field.decides for field in choices.asked),
    )


def checked_values(
    choices: Choices, rule: Rule, answer: str, given: Mapping[str, Any], note: date
) -> dict[str, Any]:
    """The details that go with this answer to a passage of that day. A fault is a ValueError."""
    if answer == Answer.EXCLUDE and not choices.measure:
        raise ValueError("Only a quality measure has exclusions.")
    if answer not in (Answer.YES, Answer.EXCLUDE):
        return {}
    asked = [each for each in choices.asked if answer == Answer.YES or each.key == EVENT_DATE]
    values = read_values(asked, given)
    if rule.is_dated:
        days = rule.days_for(answer, note)
        if days is None:
            raise ValueError("This note is from before the period in which that would count.")
        if not days[0] <= date.fromisoformat(values.get(EVENT_DATE, str(note))) <= days[1]:
            since = f"from {days[0]} " if days[0] > date.min else ""
            raise ValueError(f"To count, the date must lie {since}up to {days[1]}.")
    return values


def still_counting(
    protocol: Protocol, rule: Rule, note: date, predates: bool, given: Sequence[Given]
) -> list[Given]:
    """With their values as the protocol reads them. `given` is oldest first."""
    gone = {each.replaces for each in given if each.kind in (Kind.READ, Kind.UNDO)}
    undone = {each.replaces for each in given if each.kind == Kind.UNDO}
    valid, first_version = [], protocol.counts_from
    for each in given:
        if each.id in undone or each.kind == Kind.UNDO:
            continue
        # Its reader was told, or was not, that the text is older than the window.
        if protocol.marks_copies and each.predates != predates:
            continue
        try:
            values = checked_values(protocol, rule, each.answer, each.values or {}, note)
        except ValueError:
            # The window or the fields have changed. A no that it overruled must not stand alone.
            if each.version < protocol.version:
                first_version = max(first_version, each.version + 1)
            continue
        valid.append(each._replace(values=values))
    return [each for each in valid if each.id not in gone and each.version >= first_version]


def settle(protocol: Protocol, counting: Sequence[Given]) -> Settled:
    reads = [each for each in counting if each.kind == Kind.READ]
    if decisions := [each for each in counting if each.kind == Kind.ADJUDICATION]:
        return _as_given(protocol, decisions[-1])
    if not reads:
        return Settled()
    compared = [field.key for field in protocol.asked if field.kind != "text"]
    views = {(each.answer, *map((each.values or {}).get, compared)) for each in reads}
    if len(views) > 1:
        return Settled(DISPUTED, verdict_id=reads[-1].id)
    settled = _as_given(protocol, reads[0])
    is_alone = len({each.user for each in reads}) == 1 and counting[-1].kind != Kind.WAIVER
    if is_alone and reads[0].second_read in protocol.second_reads:
        return settled._replace(first_reader=reads[0].user)
    return settled


def _as_given(choices: Choices, verdict: Given) -> Settled:
    values, answer = verdict.values or {}, verdict.answer
    deciding = (field for field in choices.asked if field.decides)
    if answer == Answer.YES and not all(field.is_hit(values[field.key]) for field in deciding):
        answer = GAP
    day = date.fromisoformat(values[EVENT_DATE]) if EVENT_DATE in values else None
    return Settled(answer, day, None, verdict.id)
