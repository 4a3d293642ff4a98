"""Everything that decides a run's scores, and the scorer that follows from it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from screening.models import TrainedModel
from screening.scorers import Scorer, linear_scorer, rules_scorer
from screening.text import passages, rules
from studies.models import Choices, Outcome


def rules_of(choices: Choices) -> rules.RuleSet:
    return rules.rules_for(choices.terms, choices.concepts, choices.cues)


def latest_model(outcome: Outcome, scorer: str | None = None) -> TrainedModel | None:
    """Of the outcome's own kind of scorer, unless another is named."""
    models = outcome.trained.filter(scorer=scorer or outcome.scorer, complete=True)
    return models.defer("content").order_by("id").last()


def recipe_for(outcome: Outcome) -> dict[str, Any]:
    """That of a run begun now."""
    if outcome.is_trained:
        model = latest_model(outcome)
        recipe = {"model": model and model.pk, "passages": passages.VERSION}
        cascade = outcome.cascade and outcome.scorer == Outcome.Scorer.TRANSFORMER
        return recipe | {"cascade": True} if cascade else recipe
    return {
        "terms": sorted(outcome.terms),
        "concepts": outcome.concepts,
        "cues": outcome.cues if outcome.drop else {},
        "drop": outcome.drop,
        "passages": passages.VERSION,
        "rules": rules.VERSION,
    }


def maker_of(recipe: dict[str, Any]) -> Callable[[], Scorer]:
    """For terms and for the linear scorer. It can be sent to another process."""
    if "model" in recipe:
        return partial(linear_scorer, bytes(TrainedModel.objects.get(pk=recipe["model"]).content))
    return partial(rules_scorer, *(recipe[name] for name in ("terms", "concepts", "cues", "drop")))
