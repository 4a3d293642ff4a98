"""What gives passages their scores."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any, Protocol

from screening.models import TrainedModel
from screening.text import passages, rules
from screening.text.context import NoteText
from screening.text.spans import Span
from studies.models import Choices, Outcome

CutNote = tuple[NoteText, Sequence[Span]]


class Scorer(Protocol):
    # How often each term has been found so far, if the scorer looks for terms.
    hits: Counter[str]

    def score(self, notes: Sequence[CutNote]) -> list[list[float]]:
        """For each note, a score from 0 to 1 for each of its passages."""


class Rules:
    """1 for a passage in which any term holds, else 0."""

    def __init__(self, rule_set: rules.RuleSet, drop: Sequence[str] = ()) -> None:
        self._rules, self._drop = rule_set, drop
        self.hits: Counter[str] = Counter()

    def score(self, notes: Sequence[CutNote]) -> list[list[float]]:
        return [self._score(*each) for each in notes]

    def _score(self, note: NoteText, spans: Sequence[Span]) -> list[float]:
        scores = [0.0] * len(spans)
        for mention in self._rules.mentions(note, spans, self._drop):
            scores[mention.passage] = 1.0
            self.hits[mention.term] += 1
        return scores


class Linear:
    def __init__(self, content: bytes) -> None:
        from screening.learning.linear import LinearModel  # scikit-learn is slow to load

        self._model = LinearModel.from_bytes(content)
        self.hits: Counter[str] = Counter()

    def score(self, notes: Sequence[CutNote]) -> list[list[float]]:
        texts = [[note.text[start:end] for start, end in spans] for note, spans in notes]
        distinct = list(dict.fromkeys(chain.from_iterable(texts)))  # copied text is scored once
        scores = dict(zip(distinct, self._model.scores(distinct), strict=True))
        return [[scores[text] for text in each] for each in texts]


def rules_of(choices: Choices) -> rules.RuleSet:
    return rules.rules_for(choices.terms, choices.concepts, choices.cues)


def recipe_for(outcome: Outcome) -> dict[str, Any]:
    """Everything that would decide the scores of a run begun now."""
    if outcome.scorer == Outcome.Scorer.LINEAR:
        latest = outcome.trained.order_by("id").values_list("id", flat=True).last()
        return {"model": latest, "passages": passages.VERSION}
    return {
        "terms": sorted(outcome.terms),
        "concepts": outcome.concepts,
        "cues": outcome.cues if outcome.drop else {},
        "drop": outcome.drop,
        "passages": passages.VERSION,
        "rules": rules.VERSION,
    }


def scorer_from(recipe: dict[str, Any]) -> Scorer:
    if "model" in recipe:
        return Linear(bytes(TrainedModel.objects.get(pk=recipe["model"]).content))
    return Rules(rules.RuleSet(recipe["terms"], recipe["concepts"], recipe["cues"]), recipe["drop"])
