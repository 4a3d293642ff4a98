"""What an outcome says about finding a cohort: its features, candidates, criteria and matching."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from screening.criteria.parsing import Criteria, parse
from screening.text.rules import RuleSet
from studies.importing.fields import column_key, squeezed

# Worked out from every patient's notes and codes.
UTILISATION, FIRST_VISIT, LAST_VISIT = BUILT_IN = ("utilisation", "first_visit", "last_visit")
MOST_FEATURES, MOST_CONTROLS = 1000, 50
FOR_MATCHING = ("related", "controls", "exact", "near", "attested")
_NAME = re.compile(r"[a-z][a-z0-9_]{0,49}")


def plain_code(code: str) -> str:
    return re.sub(r"[\s.*]", "", code).upper()


def _prefix(written: str) -> str:
    """493.x stands for all of 493. A space within it stays, as a mistake to report."""
    written = written.strip()
    words = (written.rstrip("xX") if "." in written else written).split()
    return " ".join(map(plain_code, words))


@dataclass(frozen=True)
class Phenotype:
    # By name: a query, and lists like "ICD-9-CM: 430, 437.3; CPT: 61700".
    mentions: Mapping[str, str] = field(default_factory=dict)
    codes: Mapping[str, str] = field(default_factory=dict)
    # Roster columns to use as features.
    columns: list[str] = field(default_factory=list)
    # Each step is an expression of the criteria.
    candidates: list[str] = field(default_factory=list)
    criteria: str = ""
    categories: list[str] = field(
        default_factory=lambda: ["definite", "possible", "none", "unknown"]
    )
    cases: list[str] = field(default_factory=lambda: ["definite"])
    # Categories that are neither a case nor not one.
    left_out: list[str] = field(default_factory=lambda: ["unknown"])
    specificity: float = 0.95
    # The feature that stands for "codes alone".
    main_code: str = ""
    # A control has none of these features.
    related: list[str] = field(default_factory=list)
    controls: int = 10
    exact: list[str] = field(default_factory=list)
    # Each with its caliper.
    near: Mapping[str, float] = field(default_factory=dict)
    attested: str = ""

    @cached_property
    def prefixes(self) -> dict[str, list[tuple[str, tuple[str, ...]]]]:
        """For each code system, each feature's prefixes."""
        found: dict[str, list[tuple[str, tuple[str, ...]]]] = {}
        for name, lists in self.codes.items():
            for each in filter(str.strip, lists.split(";")):
                system, _, listed = each.rpartition(":")
                codes = tuple(filter(None, map(_prefix, listed.split(","))))
                if not (squeezed(system) and codes and all(map(str.isalnum, codes))):
                    raise ValueError(f"Write the codes of '{name}' like this: ICD-9-CM: 430, 437.3")
                found.setdefault(squeezed(system), []).append((name, codes))
        return found

    @property
    def defined(self) -> list[str]:
        return [*self.codes, *self.mentions]

    @cached_property
    def steps(self) -> list[Criteria]:
        return [parse(f"candidate_step: {each}", self.defined) for each in self.candidates]

    @cached_property
    def rule(self) -> Criteria | None:
        return parse(self.criteria, self.defined) if self.criteria.strip() else None

    @property
    def for_matching(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FOR_MATCHING}


def _has_shape(value: Any, usual: Any, name: str) -> bool:
    if isinstance(usual, dict):
        kinds = (int, float) if name == "near" else (str,)
        return isinstance(value, dict) and all(type(each) in kinds for each in value.values())
    if isinstance(usual, list):
        return isinstance(value, list) and all(isinstance(each, str) for each in value)
    return type(value) is type(usual) and "\0" not in str(value)


def tidy_phenotype(given: Mapping[str, Any], concepts: Mapping[str, Any]) -> dict[str, Any]:
    """Checks the settings, and leaves out the usual ones. A mistake is a ValueError."""
    usual = {each.name: getattr(Phenotype(), each.name) for each in fields(Phenotype)}
    tidy = dict(given)
    for name, value in given.items():
        if name not in usual:
            raise ValueError(f"Unknown key '{name}'. The keys are: {', '.join(usual)}.")
        if not _has_shape(value, usual[name], name):
            raise ValueError(f"'{name}' is not of the right kind. See the manual's example.")
        if name in ("mentions", "codes", "near"):
            tidy[name] = {column_key(key): each for key, each in value.items()}
        elif name in ("columns", "related", "exact"):
            tidy[name] = list(dict.fromkeys(map(column_key, value)))
        elif name in ("categories", "cases", "left_out"):
            tidy[name] = list(dict.fromkeys(" ".join(each.lower().split())[:50] for each in value))
        elif name == "criteria":
            tidy[name] = value.replace("\r", "").strip()
        elif name in ("main_code", "attested"):
            tidy[name] = column_key(value)
    _check(Phenotype(**tidy), concepts)
    return {name: value for name, value in tidy.items() if value != usual[name]}


def _check(it: Phenotype, concepts: Mapping[str, Any]) -> None:
    names = [*it.defined, *it.columns, *BUILT_IN]
    if len(set(names)) < len(names) or len(names) > MOST_FEATURES:
        raise ValueError(f"Give at most {MOST_FEATURES:,} features, each with a name of its own.")
    if not all(map(_NAME.fullmatch, it.defined)):
        raise ValueError("A feature's name is a letter, and then letters, digits or _.")
    if not (it.cases and set(it.cases) < set(it.categories) and all(it.categories)):
        raise ValueError("The cases are some of the categories, and not all of them.")
    if set(it.cases) & set(it.left_out):
        raise ValueError("A category cannot both be a case and be left out.")
    if not 0 < it.specificity < 1:
        raise ValueError("The specificity is a proportion under 1, such as 0.95.")
    has_sound_calipers = all(0 <= each < math.inf for each in it.near.values())
    if not (1 <= it.controls <= MOST_CONTROLS and has_sound_calipers):
        raise ValueError(f"Match 1 to {MOST_CONTROLS} controls, within calipers of 0 or more.")
    # The rest is checked by parsing it.
    RuleSet(it.mentions.values(), concepts)
    _ = it.prefixes
    try:
        _ = it.steps
    except ValueError as error:  # each step is parsed alone, so its line number says nothing
        raise ValueError(f"Candidates: {str(error).partition(': ')[2]}") from None
    try:
        _ = it.rule
    except ValueError as error:
        raise ValueError(f"Criteria: {error}") from None
