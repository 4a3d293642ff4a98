"""Creating a study and changing its settings."""

import re
from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from studies import audit
from studies.models import Membership, Outcome, Role, Study, User

MAX_TERMS = 5000
MAX_TERM_LENGTH = 300


def tidy_terms(terms: Iterable[str], field: str) -> list[str]:
    tidy = list(dict.fromkeys(" ".join(term.split()) for term in terms if term.strip()))
    if len(tidy) > MAX_TERMS or any(len(term) > MAX_TERM_LENGTH for term in tidy):
        raise ValidationError(
            {field: f"The limit is {MAX_TERMS:,} terms of {MAX_TERM_LENGTH} characters each."}
        )
    if any(not any(map(str.isalnum, term)) or "\0" in term for term in tidy):
        raise ValidationError({field: "Each term needs a letter or a digit."})
    return tidy


def save_changes(row: Study | Outcome, fields: Iterable[str]) -> dict[str, Any]:
    """Checks and stores `fields` alone, and returns those that changed."""
    (row if isinstance(row, Study) else row.study).check_unlocked()
    row.full_clean()
    values = {name: getattr(row, name) for name in fields}
    if row.pk is None:
        row.save()
        return values
    stored = type(row)._default_manager.values(*values).get(pk=row.pk)
    changes = {name: value for name, value in values.items() if value != stored[name]}
    row.save(update_fields=changes)
    return changes


@transaction.atomic
def save_study(*, study: Study, by: User | None) -> None:
    is_new = study.pk is None
    study.slug = study.slug.lower()
    # Read as one phrase, a list typed with commas would mask nothing.
    listed = [part for term in study.mask_terms for part in re.split("[,;|]", term)]
    study.mask_terms = tidy_terms(listed, "mask_terms")
    if study.arms and not study.blind:
        raise ValidationError({"blind": "The roster has arms, so the study must stay blind."})
    if changes := save_changes(study, Study.SETTINGS):
        audit.log(study, "study.created" if is_new else "study.changed", by=by, **changes)
    if is_new and by:
        Membership.objects.create(study=study, user=by, role=Role.ADMIN)
