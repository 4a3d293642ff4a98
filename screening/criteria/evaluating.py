"""Whether, when and on what evidence one patient meets criteria."""

from calendar import monthrange
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import MAXYEAR, date
from typing import NamedTuple, TypeAlias

from screening.criteria.parsing import Again, AtLeast, Criteria, Feature, Same, Scope, Span

# Steps that one patient may spend on dropping spare evidence, which takes quadratic time.
MAX_TRIMMING = 500_000


class Evidence(NamedTuple):
    feature: str
    day: date
    note: int | None
    section: int | None
    start: int
    end: int


class Met(NamedTuple):
    is_met: bool
    day: date | None
    evidence: tuple[Evidence, ...]


# Proofs share their parts instead of copying them, so each costs the same to make.
_Proof: TypeAlias = "Evidence | list[_Proof]"


class _Held(NamedTuple):
    days: Mapping[date, _Proof]
    is_timeless: bool = False


_NEVER, _ALWAYS = _Held({}), _Held({}, is_timeless=True)


class _Reading:
    """What holds in a chart, a note or a section, on its own evidence.

    A reading of an extract takes each `not` from the whole, since leaving evidence out does not
    make it absent.
    """

    def __init__(
        self,
        criteria: Criteria,
        evidence: Sequence[Evidence],
        scope: int = Scope.CHART,
        whole: "_Reading | None" = None,
    ) -> None:
        self._scope = scope
        self._inner: dict[int | None, _Reading] = {}
        if any(criteria.plans[scope + 1 :]):
            groups = defaultdict(list)
            for piece in evidence:
                if piece.note is not None:
                    groups[piece.section if scope else piece.note].append(piece)
            for key, group in groups.items():
                self._inner[key] = _Reading(criteria, group, scope + 1, whole and whole._inner[key])
        found: dict[str, dict[date, _Proof]] = {}
        for piece in evidence:
            found.setdefault(piece.feature, {}).setdefault(piece.day, piece)
        self.held: dict[int, _Held] = {}
        for place, step in criteria.plans[scope].items():
            if isinstance(step, Feature):
                held = _Held(found[step.name]) if step.name in found else _NEVER
            elif isinstance(step, AtLeast):
                held = _at_least(step.count, [self.held[part] for part in step.parts])
            elif isinstance(step, Same):
                held = _Held(self._days_within(step))
            elif isinstance(step, Again):
                held = _Held(_again(step, self.held[step.parts[0]].days))
            else:
                held = _ALWAYS if (whole or self).held[step.parts[0]] == _NEVER else _NEVER
            self.held[place] = held

    def _days_within(self, step: Same) -> Mapping[date, _Proof]:
        if self._scope >= step.scope:
            return self.held[step.parts[0]].days
        days: dict[date, _Proof] = {}
        for reading in reversed(self._inner.values()):  # The first of a day has the last word.
            days.update(reading._days_within(step))
        return days


def _at_least(count: int, parts: Sequence[_Held]) -> _Held:
    onsets: list[tuple[date, _Proof]] = []
    for part in parts:
        if part.is_timeless:
            count -= 1
        elif part.days:
            onsets.append(min(part.days.items()))
    if len(onsets) < count:
        return _NEVER
    onsets = sorted(onsets, key=lambda onset: onset[0])[: max(count, 0)]
    first = onsets[-1][0] if onsets else date.min
    enough = [proof for _, proof in onsets]
    days: dict[date, _Proof] = {first: enough} if onsets else {}
    for part in parts:
        for day, proof in part.days.items():
            if day >= first and day not in days:
                days[day] = [proof, enough] if count > 1 else proof
    return _Held(days, is_timeless=count <= 0)


def _after(day: date, span: Span) -> int:
    """An ordinal, because the answer may be past the last date that Python has."""
    if span.months:
        year, month = divmod(day.year * 12 + day.month - 1 + span.months, 12)
        if year > MAXYEAR:
            return date.max.toordinal() + 1
        day = date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))
    return day.toordinal() + span.days


def _again(step: Again, days: Mapping[date, _Proof]) -> Mapping[date, _Proof]:
    ordered, oldest = sorted(days), 0
    repeats: dict[date, _Proof] = {}
    for day in ordered:
        # If the oldest day still in reach is too recent, so are all the others.
        while _after(ordered[oldest], step.most) < day.toordinal():
            oldest += 1
        earlier = ordered[oldest]
        if earlier < day and _after(earlier, step.least) <= day.toordinal():
            repeats[day] = [days[earlier], days[day]]
    return repeats


def _in_order(evidence: Iterable[Evidence]) -> list[Evidence]:
    return sorted(
        evidence,
        key=lambda e: (e.day, e.note is None, e.note or 0, e.start, e.end, e.feature),
    )


def _pieces(proof: _Proof) -> list[Evidence]:
    waiting, seen, pieces = [proof], set(), []
    while waiting:
        proof = waiting.pop()
        if id(proof) not in seen:
            seen.add(id(proof))
            if isinstance(proof, list):
                waiting.extend(proof)
            else:
                pieces.append(proof)
    return _in_order(pieces)


def _met(criteria: Criteria, chart: _Reading, place: int) -> Met:
    held = chart.held[place]
    if not held.days:
        return Met(held.is_timeless, None, ())
    day = min(held.days)
    shown = _pieces(held.days[day])
    # Each part brought its own evidence, but one piece may do for several.
    cost = len(shown) ** 2 * sum(map(len, criteria.plans)) * len(criteria.names)
    if len(shown) > 1 and cost <= MAX_TRIMMING:
        for spare in shown[::-1]:
            rest = [piece for piece in shown if piece is not spare]
            if day in _Reading(criteria, rest, whole=chart).held[place].days:
                shown = rest
    return Met(True, day, tuple(shown))


def evaluate(criteria: Criteria, evidence: Iterable[Evidence]) -> dict[str, Met]:
    chart = _Reading(criteria, _in_order(e for e in evidence if e.feature in criteria.features))
    return {name: _met(criteria, chart, place) for name, place in criteria.places.items()}
