"""The criteria language: text to steps. docs/criteria.md describes it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from enum import IntEnum
from typing import NamedTuple, NoReturn

MAX_CHARACTERS, MAX_DEPTH, MAX_YEARS = 20_000, 20, 200


class Scope(IntEnum):
    CHART = 0
    NOTE = 1
    SECTION = 2


class Span(NamedTuple):
    days: int
    months: int

    @property
    def usual_days(self) -> float:
        return self.days + self.months * 365.25 / 12


@dataclass(frozen=True)
class Step:
    # Places of earlier steps. A flat list needs no recursion, however long a chain of
    # definitions is, and a definition that is used twice is still one step.
    parts: tuple[int, ...]


@dataclass(frozen=True)
class Feature(Step):
    name: str


@dataclass(frozen=True)
class AtLeast(Step):
    count: int


@dataclass(frozen=True)
class Not(Step):
    pass


@dataclass(frozen=True)
class Same(Step):
    scope: Scope


@dataclass(frozen=True)
class Again(Step):
    least: Span
    most: Span


@dataclass(frozen=True)
class Criteria:
    names: tuple[str, ...]
    texts: Mapping[str, str]
    features: frozenset[str]
    places: Mapping[str, int]
    # For each scope, the steps to take there by place, with parts before what uses them.
    plans: tuple[Mapping[int, Step], ...]

    @property
    def has_not(self) -> bool:
        """Whether more evidence could undo it."""
        return any(isinstance(step, Not) for plan in self.plans for step in plan.values())


_TOKEN = re.compile(r"#.*|[\w.-]+|\S|\n")
_UNITS = {"day": Span(1, 0), "week": Span(7, 0), "month": Span(0, 1), "year": Span(0, 12)}


class _Token(NamedTuple):
    word: str
    start: int
    end: int


class _Parser:
    """From loosest to tightest: not, the suffixes, a name or brackets."""

    def __init__(self, text: str, features: Collection[str]) -> None:
        self._text = re.sub(r"\r\n?", "\n", text) + "\n"
        self._features = {name.lower(): name for name in features}
        self._tokens, self._at = self._split(), 0
        self._steps: list[Step] = []
        self._places: dict[str, int] = {}
        self._dated: set[int] = set()
        self._recurring: set[int] = set()

    def _fail(self, complaint: str, token: _Token | None = None) -> NoReturn:
        position = (token or self._next).start
        *above, before = self._text[:position].split("\n")
        after = self._text[position:].partition("\n")[0]
        raise ValueError(
            f"Line {len(above) + 1}: {complaint}, at the mark: {before[-60:].lstrip()}▶{after[:60]}"
        )

    def _split(self) -> list[_Token]:
        tokens: list[_Token] = []
        opened: list[_Token] = []
        for match in _TOKEN.finditer(self._text):
            token = _Token(match[0].lower(), *match.span())
            if token.word == "(":
                opened.append(token)
                if len(opened) > MAX_DEPTH:
                    self._fail(f"Brackets go {MAX_DEPTH} deep at most", token)
            elif token.word == ")":
                if not opened:
                    self._fail("This bracket was never opened", token)
                opened.pop()
            elif token.word == ":" and opened:
                break
            if not (token.word[0] == "#" or (token.word == "\n" and opened)):
                tokens.append(token)
        if opened:
            self._fail("This bracket is not closed", opened[-1])
        return tokens

    @property
    def _next(self) -> _Token:
        return self._tokens[self._at]

    def _take(self, *words: str) -> bool:
        found = words == tuple(t.word for t in self._tokens[self._at : self._at + len(words)])
        self._at += found * len(words)
        return found

    def _expect(self, word: str, complaint: str | None = None) -> None:
        if not self._take(word):
            self._fail(complaint or f'Put "{word}" here')

    def _add(self, step: Step) -> int:
        place = len(self._steps)
        self._steps.append(step)
        has_dated_part = not self._dated.isdisjoint(step.parts)
        if isinstance(step, Feature) or (has_dated_part and not isinstance(step, Not)):
            self._dated.add(place)
        if isinstance(step, Again) or not self._recurring.isdisjoint(step.parts):
            self._recurring.add(place)
        return place

    def whole(self) -> Criteria:
        texts: dict[str, str] = {}
        while self._at < len(self._tokens):
            if self._take("\n"):
                continue
            name = self._new_name()
            start = self._next.start
            self._places[name] = self._expression()
            texts[name] = self._text[start : self._tokens[self._at - 1].end]
            self._expect("\n", "To join parts, write all of (a, b) or any of (a, b)")
        if not texts:
            raise ValueError("Line 1: Write a definition, such as episode: all of (cough, wheeze)")
        places = {name: self._places[name] for name in texts}
        features = frozenset(step.name for step in self._steps if isinstance(step, Feature))
        return Criteria(tuple(texts), texts, features, places, self._plans(places.values()))

    def _plans(self, places: Collection[int]) -> tuple[Mapping[int, Step], ...]:
        wanted: list[set[int]] = [set(places), set(), set()]
        for place, step in reversed(list(enumerate(self._steps))):
            for scope in Scope:
                if place in wanted[scope]:
                    inner = max(scope, step.scope) if isinstance(step, Same) else scope
                    wanted[inner].update(step.parts)
        return tuple({place: self._steps[place] for place in sorted(each)} for each in wanted)

    def _new_name(self) -> str:
        token = self._next
        name = token.word
        if not self._take(name, ":"):
            self._fail("Start the line with a one-word name and a colon, as in episode: cough")
        if not re.fullmatch("[a-z][a-z0-9_]*", name):
            self._fail("A name starts with a letter, and has only a to z, digits and _", token)
        if name == "not":
            self._fail('"not" cannot be a name. Choose another', token)
        if name in self._features:
            self._fail("A feature has this name. Choose another", token)
        if name in self._places:
            self._fail("An earlier definition has this name. Choose another", token)
        return name

    def _expression(self) -> int:
        nots = 0
        while self._take("not"):
            nots += 1
        place = self._atom()
        while self._next.word in ("in", "again"):
            place = self._suffix(place)
        for _ in range(nots):
            place = self._add(Not((place,)))
        return place

    def _atom(self) -> int:
        if self._take("("):
            place = self._expression()
            self._expect(")", "To join parts, put all of or any of before the bracket, and commas")
            return place
        if self._take("all", "of"):
            parts = self._list()
            return self._add(AtLeast(parts, len(parts)))
        if self._take("any", "of"):
            return self._add(AtLeast(self._list(), 1))
        if self._take("at", "least"):
            token, count = self._next, self._number()
            self._expect("of")
            parts = self._list()
            if not 1 <= count <= len(parts):
                self._fail(f"Give a number from 1 to {len(parts)}, the length of the list", token)
            return self._add(AtLeast(parts, count))
        return self._known_name()

    def _list(self) -> tuple[int, ...]:
        self._expect("(", "Put the list in brackets, as in (cough, wheeze)")
        parts = [self._expression()]
        while self._take(","):
            parts.append(self._expression())
        self._expect(")", "Put a comma between the parts of a list")
        return tuple(parts)

    def _known_name(self) -> int:
        name = self._next.word
        if name in self._features and name not in self._places:
            self._places[name] = self._add(Feature((), self._features[name]))
        if name not in self._places:
            if not name[0].isalnum():
                self._fail("The name of a feature or an earlier definition is missing")
            known = {*self._features, *self._places, "all of", "any of", "at least", "not"}
            close = get_close_matches(name[:60], known, n=1)
            hint = f' (did you mean "{close[0]}"?)' if close else ""
            self._fail(f"No feature or earlier definition has this name{hint}")
        self._at += 1
        return self._places[name]

    def _suffix(self, place: int) -> int:
        if place not in self._dated:
            self._fail('What comes before this has no date. It needs a part without "not"')
        if self._take("again"):
            self._expect("between", "Write it as in: again between 4 weeks and 3 years later")
            token, least = self._next, self._span()
            self._expect("and")
            most = self._span()
            self._expect("later")
            if least.usual_days > most.usual_days:
                self._fail("Put the shorter time first", token)
            if not most.usual_days:
                self._fail('"again" means on a later day, so allow at least 1 day', token)
            return self._add(Again((place,), least, most))
        if place in self._recurring:
            self._fail('A note has one day, so "in the same" must come before "again"')
        for scope in (Scope.NOTE, Scope.SECTION):
            if self._take("in", "the", "same", scope.name.lower()):
                return self._add(Same((place,), scope))
        return self._fail('Write "in the same section" or "in the same note"')

    def _number(self) -> int:
        word = self._next.word
        if not re.fullmatch("[0-9]+", word):
            self._fail("Put a whole number here, in digits, with a space after it")
        self._at += 1
        # int() refuses thousands of digits, and nine are already past every limit.
        return int(word.lstrip("0")[:9] or 0)

    def _span(self) -> Span:
        token, count = self._next, self._number()
        unit = _UNITS.get(self._next.word.removesuffix("s"))
        if unit is None:
            self._fail("Put days, weeks, months or years here")
        self._at += 1
        span = Span(count * unit.days, count * unit.months)
        if span.usual_days > Span(0, 12 * MAX_YEARS).usual_days:
            self._fail(f"A time is {MAX_YEARS} years at most", token)
        return span


def parse(text: str, features: Collection[str]) -> Criteria:
    if len(text) > MAX_CHARACTERS:
        line = text.count("\n", 0, MAX_CHARACTERS) + 1
        raise ValueError(f"Line {line}: Criteria have {MAX_CHARACTERS:,} characters at most")
    return _Parser(text, features).whole()
