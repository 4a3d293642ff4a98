"""Turning the names on a command line into a study and its outcomes."""

import click

from studies.models import Outcome, Study
from studies.refusal import Refusal

outcome_option = click.option("--outcome", "key", metavar="KEY", help="One outcome of the study.")


def find_study(slug: str) -> Study:
    if study := Study.objects.filter(slug=slug.lower()).first():
        return study
    known = ", ".join(Study.objects.values_list("slug", flat=True))
    advice = f"The studies are: {known}." if known else "Create it with: chartsift study apply FILE"
    raise Refusal(f"There is no study '{slug}'. {advice}")


def find_outcome(study: Study, key: str | None) -> Outcome:
    outcome, *others = find_outcomes(study, key)
    if others:
        raise Refusal("Say which outcome, with --outcome KEY.")
    return outcome


def find_outcomes(study: Study, key: str | None) -> list[Outcome]:
    """The named outcome, or all of them."""
    outcomes = list(study.outcomes.all())
    if not outcomes:
        raise Refusal(f"The study '{study.slug}' has no outcomes. Add one to its study file.")
    if chosen := [outcome for outcome in outcomes if key is None or outcome.key == key.lower()]:
        return chosen
    known = ", ".join(outcome.key for outcome in outcomes)
    raise Refusal(f"There is no outcome '{key}'. The outcomes are: {known}.")
