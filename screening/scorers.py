"""What gives passages their scores."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol

from screening.text import passages, rules
from screening.text.context import NoteText
from screening.text.spans import Span
from studies.models import Choices


class Scorer(Protocol):
    # How often each term has been found so far, if the scorer looks for terms.
    hits: Counter[str]

    def score(self, note: NoteText, spans: Sequence[Span]) -> Sequence[float]:
        """A score from 0 to 1 for each passage of one note."""


class Rules:
    """1 for a passage in which any term holds, else 0."""

    def __init__(self, rule_set: rules.RuleSet, drop: Sequence[str] = ()) -> None:
        self._rules, self._drop = rule_set, drop
        self.hits: Counter[str] = Counter()

    def score(self, note: NoteText, spans: Sequence[Span]) -> Sequence[float]:
        scores = [0.0] * len(spans)
        for mention in self._rules.mentions(note, spans, self._drop):
            scores[mention.passage] = 1.0
            self.hits[mention.term] += 1
        return scores


def rules_of(choices: Choices) -> rules.RuleSet:
    return rules.rules_for(choices.terms, choices.concepts, choices.cues)


def recipe_for(choices: Choices) -> dict[str, Any]:
    return {
        "terms": sorted(choices.terms),
        "concepts": choices.concepts,
        "cues": choices.cues if choices.drop else {},
        "drop": choices.drop,
        "passages": passages.VERSION,
        "rules": rules.VERSION,
    }


def scorer_from(recipe: dict[str, Any]) -> Scorer:
    return Rules(rules.RuleSet(recipe["terms"], recipe["concepts"], recipe["cues"]), recipe["drop"])
