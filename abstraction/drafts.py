"""Editing an outcome. An open review keeps its protocol until a new version is opened."""

import re

from django.core.exceptions import ValidationError
from django.db import transaction

from screening.phenotype import tidy_phenotype
from screening.recipes import rules_of
from screening.text.cues import CONTEXTS, KINDS, Cues
from screening.text.rules import RuleSet
from studies import audit
from studies.editing import save_changes, tidy_terms
from studies.importing.fields import note_column
from studies.models import Job, Outcome, User
from studies.refusal import Refusal


@transaction.atomic
def save_outcome(*, outcome: Outcome, by: User | None) -> None:
    is_new = outcome.pk is None
    outcome.key = outcome.key.lower()
    outcome.codebook = outcome.codebook.replace("\r\n", "\n").replace("\0", "").strip()
    check_rules(outcome)
    _check_windows(outcome)
    _check_form(outcome)
    try:
        outcome.phenotype = tidy_phenotype(outcome.phenotype, outcome.concepts)
    except ValueError as error:
        raise ValidationError({"phenotype": str(error)}) from None
    outcome.eligible = {
        note_column(column): sorted({" ".join(value.split()) for value in values})
        for column, values in outcome.eligible.items()
    }
    if not all(column and values for column, values in outcome.eligible.items()):
        raise ValidationError({"eligible": "Name a column, and at least one value for it."})
    if is_new and outcome.study.outcomes.filter(key=outcome.key).exists():
        raise ValidationError({"key": "Another outcome of this study has this key."})
    if changes := save_changes(outcome, outcome.settings()):
        action = "outcome.created" if is_new else "outcome.changed"
        audit.log(outcome.study, action, by=by, outcome=outcome.key, **changes)


def check_rules(outcome: Outcome) -> None:
    """Tidies the terms, concepts, cues and dropped contexts, and names the first mistake."""
    outcome.terms = tidy_terms(outcome.terms, "terms")
    outcome.concepts = {
        name.strip().lstrip("@").lower(): tidy_terms(each, "concepts")
        for name, each in outcome.concepts.items()
    }
    outcome.cues = {
        kind.strip().lower(): tidy_terms(each, "cues") for kind, each in outcome.cues.items()
    }
    tidy_terms([each for synonyms in outcome.concepts.values() for each in synonyms], "concepts")
    if not all(re.fullmatch(r"[\w-]+", name) and each for name, each in outcome.concepts.items()):
        raise ValidationError({"concepts": "A concept has a name of one word, and some terms."})
    for name, given, allowed in (("drop", outcome.drop, CONTEXTS), ("cues", outcome.cues, KINDS)):
        if not set(given) <= set(allowed):
            raise ValidationError({name: f"Choose from: {', '.join(allowed)}."})
    outcome.drop = [name for name in CONTEXTS if name in outcome.drop]
    checks = {
        "cues": lambda: outcome.cues and Cues(outcome.cues),
        "concepts": lambda: RuleSet([], outcome.concepts),
        "terms": lambda: rules_of(outcome),
    }
    for name, check in checks.items():
        try:
            check()  # type: ignore[no-untyped-call]
        except ValueError as error:
            raise ValidationError({name: str(error)}) from None


def _check_windows(outcome: Outcome) -> None:
    for name in ("window", "exclusion"):
        first, last = getattr(outcome, f"{name}_start"), getattr(outcome, f"{name}_end")
        if (first is None) != (last is None):
            raise ValidationError(
                {f"{name}_end": "Give both the first and the last day, or neither."}
            )
        if first is not None and last < first:
            raise ValidationError({f"{name}_end": "The window's last day is before its first."})
    if outcome.exclusion_start is not None and not (outcome.measure and outcome.has_window):
        needs = "Only a quality measure with a window can have another one for its exclusions."
        raise ValidationError({"exclusion_end": needs})


def _check_form(outcome: Outcome) -> None:
    outcome.fields = tidy_terms(outcome.fields, "fields")
    try:
        decides = any(field.decides for field in outcome.asked)
    except ValueError as error:
        raise ValidationError({"fields": str(error)}) from None
    if decides and not outcome.measure:
        raise ValidationError({"fields": "Only in a quality measure can a field decide a hit."})
    if outcome.order == Outcome.Order.LIKELIEST_FIRST and not outcome.measure:
        raise ValidationError({"order": "Only a quality measure may leave the random order."})


@transaction.atomic
def delete_outcome(*, outcome: Outcome, by: User | None) -> None:
    outcome.study.check_unlocked()
    if outcome.protocols.exists():
        raise Refusal("This outcome's review has been opened, so it is part of the study's record.")
    if outcome.readings.exists() or outcome.patient_verdicts.exists() or outcome.time.exists():
        raise Refusal(
            "Charts have been read for this outcome, so it is part of the study's record."
        )
    if outcome.study.jobs.filter(state__in=Job.ACTIVE).exists():
        raise Refusal("A job is running. Wait for it, or cancel it, and try again.")
    audit.log(outcome.study, "outcome.deleted", by=by, outcome=outcome.key)
    outcome.delete()
