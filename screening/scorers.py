"""What gives passages their scores."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol

from screening.text import passages
from screening.text.spans import Span
from screening.text.terms import Matcher
from studies.models import Choices


class Scorer(Protocol):
    # How often each term has been found so far, if the scorer looks for terms.
    hits: Counter[str]

    def score(self, text: str, spans: Sequence[Span]) -> Sequence[float]:
        """A score from 0 to 1 for each passage of one note."""


class Rules:
    """1 for a passage that holds any part of a term, else 0."""

    def __init__(self, terms: Sequence[str]) -> None:
        self._matcher = Matcher(terms)
        self.hits: Counter[str] = Counter()

    def score(self, text: str, spans: Sequence[Span]) -> Sequence[float]:
        scores = [0.0] * len(spans)
        for (start, end), term in self._matcher.mentions(text):
            self.hits[term] += 1
            n = bisect_right(spans, start, key=lambda span: span[1])
            while n < len(spans) and spans[n][0] < end:
                scores[n] = 1.0
                n += 1
        return scores


def recipe_for(choices: Choices) -> dict[str, Any]:
    return {"terms": sorted(choices.terms), "passages": passages.VERSION}


def scorer_from(recipe: dict[str, Any]) -> Scorer:
    return Rules(recipe["terms"])
