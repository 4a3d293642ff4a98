"""What a text says, apart from spacing, case, stop words, plural and tense."""

import re
import tomllib
from functools import lru_cache
from importlib.resources import files

from Stemmer import Stemmer  # type: ignore[import-not-found]

from screening.text.spans import Span

_DATA = tomllib.loads(files(__package__).joinpath("wording.toml").read_text(encoding="utf-8"))
_STOP_WORDS = frozenset(_DATA["stop_words"].split())
_LETTERED = frozenset(_DATA["lettered"].split())
_QUALIFIERS = frozenset(_DATA["qualifiers"].split())
_FORMS = {form: word for word, forms in _DATA["forms"].items() for form in forms.split()}

# Any symbol may be a sign or a tick, so all count but commas, brackets and the like. The comma in
# "no, pain" counts too.
_TOKEN = re.compile(
    r"no,|[^\W\d_]+(?:'[a-z]+)?|\.?\d+(?:[.,:]\d+)*|[^\s,;:()\[\]{}'\"“”_\u200b\ufeff]"
)
_LONE_A = re.compile(r"a(?<![^\s(]a)(?=\s)")


def without_articles(folded: str) -> str:
    """The same offsets. Unlike a stop word, "a" can only be judged by the word before it."""

    def kept(a: re.Match[str]) -> str:
        before = folded[max(0, a.start() - 40) : a.start()].split()
        return "a" if before and before[-1].lstrip("(").rpartition("-")[2] in _LETTERED else " "

    return _LONE_A.sub(kept, folded)


def wording(folded: str) -> str:
    """The terms with spaces between them, less a final full stop."""
    return "".join(map(_terms, folded.split())).rstrip(". ")


def placed_terms(folded: str, start: int, end: int) -> list[tuple[str, Span]]:
    return [
        (term, token.span())
        for token in _TOKEN.finditer(folded, start, end)
        for term in _terms(token[0]).split()
    ]


def qualifiers(terms: str) -> str:
    return " ".join(term for term in terms.split() if term in _QUALIFIERS or term[-1].isdigit())


@lru_cache(maxsize=2**16)
def _terms(word: str) -> str:
    """Each term has a space after it."""
    # Threads cannot share a stemmer, and one is cheap to make.
    stem = Stemmer("english", 0).stemWord
    tokens = (_FORMS.get(token, token) for token in _TOKEN.findall(word))
    return "".join(
        f"{token if token in _QUALIFIERS else stem(token)} "
        for token in tokens
        if token not in _STOP_WORDS
    )
