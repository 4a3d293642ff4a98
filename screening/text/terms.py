"""Finding a study's words and phrases: any case, across line wraps, at word boundaries."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from ahocorasick_rs import AhoCorasick

from screening.text.passages import plain_line_ends
from screening.text.spans import Span

# Each swaps one character for one, so offsets hold. İ is the only letter that lower() lengthens.
_SAME = {"İ": "i", "ς": "σ", "’": "'", "‘": "'", "‐": "-", "‑": "-", "–": "-", "µ": "μ"}
_QUOTED = re.compile(r'["“”](.+)["“”]')
_QUERY_SYNTAX = re.compile(r'[*()"“”]|\b(?:AND|OR|NOT|NEAR)\b|[;|]|,(?!\d)')
# Between two words: spaces and at most one line end. A blank line ends the passage.
_SPACE = r"(?=\s)[^\S\n]*+\n?+[^\S\n]*+"
_SPACE_OR_HYPHEN = r"(?=[\s-])[^\S\n]*+-?+[^\S\n]*+\n?+[^\S\n]*+"
WORD_START, WORD_END = r"(?<![^\W_])", r"(?![^\W_])"


class BadTerm(ValueError):
    pass


def fold(text: str) -> str:
    """Lower case and plain punctuation, with the same offsets."""
    text = plain_line_ends(text).replace("&nbsp;", " " * len("&nbsp;"))
    if text.isascii():
        return text.lower()
    text = text.replace("İ", "i").lower()
    for odd, plain in _SAME.items():
        text = text.replace(odd, plain)
    return text


def _compile(term: str) -> tuple[str, re.Pattern[str]]:
    """The term's first word, and the pattern of the whole term."""
    if quoted := _QUOTED.fullmatch(term):
        words, gap = fold(quoted[1]).split(), _SPACE
    elif syntax := _QUERY_SYNTAX.search(term):
        raise BadTerm(
            f"The term {term} holds '{syntax[0]}', but a term is one plain word or phrase. "
            'List each wording as a term of its own, or put it in "quotes" to find it as written.'
        )
    else:
        words, gap = re.sub(r"(?<=\w)-(?=\w)", " ", fold(term)).split(), _SPACE_OR_HYPHEN
    if not words:
        raise BadTerm("A term is blank.")
    before = WORD_START if words[0][0].isalnum() else ""
    after = WORD_END if words[-1][-1].isalnum() else ""
    return words[0], re.compile(before + gap.join(map(re.escape, words)) + after)


class Matcher:
    """One pass finds every first word. The whole term is tried only at those places."""

    def __init__(self, terms: Iterable[str]) -> None:
        by_first_word = defaultdict(list)
        for term in terms:
            first_word, pattern = _compile(term)
            by_first_word[first_word].append((term, pattern))
        self._first_words = AhoCorasick(list(by_first_word))
        self._patterns = list(by_first_word.values())

    def find(self, text: str) -> list[Span]:
        return [span for span, _ in self.mentions(text)]

    def mentions(self, text: str) -> list[tuple[Span, str]]:
        """Every match with its term, overlaps included, in order."""
        folded = fold(text)
        places = self._first_words.find_matches_as_indexes(folded, overlapping=True)
        return sorted(
            (match.span(), term)
            for word, start, _ in places
            for term, pattern in self._patterns[word]
            if (match := pattern.match(folded, start))
        )


@lru_cache(maxsize=32)
def matcher_for(terms: tuple[str, ...]) -> Matcher:
    return Matcher(terms)
