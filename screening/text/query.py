"""The query language: text to tree. docs/terms.md describes it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import re2

from screening.text.folding import fold
from screening.text.phrases import Phrase
from screening.text.sections import plain_words

MAX_DEPTH, MAX_DISTANCE, MAX_CHAIN = 20, 100, 40


@dataclass(frozen=True)
class Pattern:
    source: str


@dataclass(frozen=True)
class Concept:
    name: str


@dataclass(frozen=True)
class Limit:
    field: str
    words: str


@dataclass(frozen=True)
class Either:
    options: tuple["Node", ...]


@dataclass(frozen=True)
class Both:
    wanted: tuple["Node", ...]
    unwanted: tuple["Node", ...]


@dataclass(frozen=True)
class Near:
    one: "Node"
    other: "Node"
    words: int


@dataclass(frozen=True)
class Value:
    of: "Node"
    comparison: str
    number: float
    is_percent: bool


Node = Phrase | Pattern | Concept | Limit | Either | Both | Near | Value


class BadQuery(ValueError):
    def __init__(self, query: str, position: int, complaint: str) -> None:
        super().__init__(f"{complaint}, at the mark: {query[:position]}▶{query[position:]}")
        self.position = position


_TOKEN = re.compile(
    r"""\s*+(?:
        (?P<bracket>[()])
      | ["“”](?P<literal>[^"“”]*)["“”]
      | /(?P<pattern>(?:\\.|[^/\\])+)/(?![^\s)])
      | (?P<limit>(?i:section|type)):(?:["“”](?P<quoted>[^"“”]*)["“”]|(?P<bare>[^\s()"“”]+))
      | (?P<near>NEAR/(?P<n>\d+)
          | (?:WITHIN\s+(?P<m>\d+)(?i:\s+words?)?|within\s+(?P<k>\d+)\s+words?)(?i:\s+of)?
        )(?![^\s("“])
      | (?P<operator>AND|OR|NOT|NEAR|WITHIN)(?![^\s()"“])
      | (?P<comparison>[<>]=?|=|[≤≥])
        \s*(?P<number>-?\d[\d,]*(?:\.\d+)?|\.\d+)\s*(?P<percent>%?)(?![^\s)])
      | @(?P<concept>[\w-]+)
      | (?P<word>[^\s()"“”<>=≤≥]+)
      | (?P<stray>\S)
    )""",
    re.VERBOSE,
)
_KINDS = "bracket literal pattern limit near operator comparison concept word stray".split()  # noqa: SIM905
# "DO NOT RESUSCITATE" would otherwise mean: do, but not resuscitate.
_BEFORE_A_PLAIN_NOT = re.compile(
    r"(?i)do|does|did|is|are|was|were|will|would|could|has|have|had|can"
)


class _Token(NamedTuple):
    kind: str
    match: "re.Match[str]"

    @property
    def text(self) -> str:
        return self.match[self.kind]

    @property
    def position(self) -> int:
        return self.match.end() - len(self.match[0].lstrip())


@lru_cache(maxsize=256)
def compiled(source: str) -> Any:
    options = re2.Options()
    options.case_sensitive, options.log_errors, options.max_mem = False, False, 2**21
    options.never_capture = True
    return re2.compile(re.sub("[^\0-\x7f]+", lambda letters: fold(letters[0]), source), options)


class _Parser:
    """From loosest to tightest: OR, AND and NOT, WITHIN, a comparison."""

    def __init__(self, query: str, concepts: Mapping[str, Any]) -> None:
        self._query, self._concepts = query, concepts
        found = _TOKEN.finditer(query.rstrip())
        self._tokens = [_Token(next(k for k in _KINDS if m[k] is not None), m) for m in found]
        self._at = 0

    def _fail(self, complaint: str, at: int | None = None) -> NoReturn:
        at = self._at if at is None else at
        position = self._tokens[at].position if at < len(self._tokens) else len(self._query)
        raise BadQuery(self._query, position, complaint)

    @property
    def _next(self) -> _Token | None:
        return self._tokens[self._at] if self._at < len(self._tokens) else None

    def _take(self, kind: str, text: str | None = None) -> _Token | None:
        token = self._next
        if token and token.kind == kind and text in (None, token.text):
            self._at += 1
            return token
        return None

    def whole(self) -> Node:
        node = self._either(0)
        if self._next:
            self._fail_at_leftover()
        if not finds_words(node):
            self._fail("Each alternative needs a word to find, not only limits or NOT", 0)
        return node

    def _fail_at_leftover(self) -> NoReturn:
        token = self._tokens[self._at]
        if token.text in ("NEAR", "WITHIN"):
            self._fail("Give a distance, as in WITHIN 4")
        if token.kind == "stray" and token.text in '"“”':
            self._fail("This quotation mark is not closed")
        if token.kind == "stray":
            self._fail("A number must follow")
        if token.text == ")":
            self._fail("This bracket was never opened")
        self._fail('Put AND or OR here, or put the whole term in "quotes" to find it as written')

    def _either(self, depth: int) -> Node:
        if depth > MAX_DEPTH:
            self._fail(f"Brackets go {MAX_DEPTH} deep at most")
        options = [self._both(depth)]
        while self._take("operator", "OR"):
            options.append(self._both(depth))
        return Either(tuple(options)) if len(options) > 1 else options[0]

    def _both(self, depth: int) -> Node:
        wanted: list[Node] = []
        unwanted: list[Node] = []
        while True:
            (unwanted if self._take("operator", "NOT") else wanted).append(self._near(depth))
            last, following = self._tokens[self._at - 1], self._next
            if following is None or following.text in ("OR", ")"):
                break
            if (following.kind, following.text) == ("operator", "NOT"):
                if last.kind == "word" and _BEFORE_A_PLAIN_NOT.fullmatch(last.text):
                    self._fail("NOT in capitals excludes what follows. To find the word, write not")
            # Beside a limit, the AND may be left out.
            elif not self._take("operator", "AND") and "limit" not in (last.kind, following.kind):
                break
        return Both(tuple(wanted), tuple(unwanted)) if unwanted or len(wanted) > 1 else wanted[0]

    def _near(self, depth: int) -> Node:
        node = self._value(depth)
        while token := self._take("near"):
            at = self._at - 1
            words = int((token.match["n"] or token.match["m"] or token.match["k"])[:9])
            node = Near(node, self._value(depth), words)
            if not 1 <= words <= MAX_DISTANCE:
                self._fail(f"A distance is from 1 to {MAX_DISTANCE} words", at)
            if _chain_length(node) > MAX_CHAIN:
                self._fail(f"WITHIN goes {MAX_CHAIN} in a row at most", at)
            if not (finds_words(node.one) and finds_words(node.other)):
                self._fail("Both sides of WITHIN need a word to find", at)
        return node

    def _value(self, depth: int) -> Node:
        node = self._atom(depth)
        if token := self._take("comparison"):
            if not finds_words(node):
                self._fail("A comparison needs a word before it", self._at - 1)
            number = token.match["number"]
            if "," in number and not re.fullmatch(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?", number):
                self._fail("Write decimals with a point", self._at - 1)
            comparison = {"≤": "<=", "≥": ">="}.get(token.text, token.text)
            is_percent = bool(token.match["percent"])
            return Value(node, comparison, float(number.replace(",", "")), is_percent)
        return node

    def _atom(self, depth: int) -> Node:
        at = self._at
        if self._take("bracket", "("):
            node = self._either(depth + 1)
            if not self._take("bracket", ")"):
                if self._next:
                    self._fail_at_leftover()
                self._fail("This bracket is not closed", at)
            return node
        if token := self._take("literal"):
            if re.search(r"\w\w\*$", token.text) and not re.search("[()]", token.text):
                self._fail("Inside quotes, * is only a star. Leave the quotes off", at)
            return self._phrase(token.text.split(), at, literal=True)
        if token := self._take("pattern"):
            return self._pattern(token.text, at)
        if token := self._take("limit"):
            named = plain_words(fold(token.match["quoted"] or token.match["bare"] or ""))
            if not named:
                self._fail("A name must follow", at)
            return Limit(token.text.lower(), named)
        if token := self._take("concept"):
            if token.text.lower() not in self._concepts:
                self._fail("There is no such concept", at)
            return Concept(token.text.lower())
        words = []
        while token := self._take("word"):
            words.append(self._checked_word(token.text))
        if not words and self._next and self._next.kind == "stray":
            self._fail_at_leftover()
        return self._phrase(words, at, literal=False)

    def _checked_word(self, word: str) -> str:
        at = self._at - 1
        if re.search(r"[;|]|,(?!\d)", word):
            self._fail('Write one term on each line or join them with OR, or use "quotes"', at)
        if "*" in word and not re.fullmatch(r"[^*]*[^\W_]{2}\*", word):
            self._fail("A * goes at the end of a word, after at least two letters", at)
        if re.match(r"(?i)near/\d|&+$|-[a-z]|['‘][a-z]|\w+\?\w", word):
            self._fail('Use AND, OR, NOT, WITHIN and * in a query, and "double quotes"', at)
        if re.match(r"/.|(?i:section|type):$|@$", word):
            self._fail("This pattern, limit or concept is not finished", at)
        return word

    def _phrase(self, words: list[str], at: int, *, literal: bool) -> Phrase:
        if not any(character.isalnum() for word in words for character in fold(word)):
            self._fail("A word is missing", at)
        return Phrase(tuple(words), literal)

    def _pattern(self, source: str, at: int) -> Pattern:
        try:
            matches_nothing = compiled(source).search("")
        except re2.error as error:
            self._fail(f"This pattern is not valid ({error.args[0].decode(errors='replace')})", at)
        if matches_nothing:
            self._fail("This pattern would match everywhere", at)
        return Pattern(source)


def finds_words(node: Node) -> bool:
    """Whether, whenever it holds, there is a match to show."""
    if isinstance(node, Either):
        return all(map(finds_words, node.options))
    if isinstance(node, Both):
        return any(map(finds_words, node.wanted))
    return not isinstance(node, Limit)


def children(node: Node) -> Sequence[Node]:
    match node:
        case Either():
            return node.options
        case Both():
            return (*node.wanted, *node.unwanted)
        case Near():
            return node.one, node.other
        case Value():
            return (node.of,)
    return ()


def _chain_length(node: Node) -> int:
    """Each WITHIN nests the tree deeper, as a bracket does."""
    return isinstance(node, Near) + max(map(_chain_length, children(node)), default=0)


def parse(query: str, concepts: Mapping[str, Any] | None = None) -> Node:
    return _Parser(query, concepts or {}).whole()
