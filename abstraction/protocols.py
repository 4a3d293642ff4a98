"""Freezing an outcome's choices as a new version of its protocol."""

import hashlib
import json

from django.db import transaction
from django.db.models import Count, Max

from abstraction.basis import Basis
from abstraction.blinding import masked
from abstraction.models import Protocol
from screening.runs import check_can_screen, finished_run, holds_at
from studies import audit
from studies.jobs import start_job
from studies.models import Choices, Import, Job, Outcome, Study, User
from studies.models.outcome import PERIODS
from studies.refusal import Refusal
from studies.wording import count


def draft_protocol(outcome: Outcome, *, reread: bool = False) -> Protocol:
    """The version that opening the review now would freeze. It is not saved."""
    check_can_screen(outcome)
    run = finished_run(outcome)
    if run is None:
        low = not all(holds_at(each, outcome.threshold) for each in outcome.runs.all())
        why = " At this threshold the transformer's shortcuts lose too many flags." if low else ""
        raise Refusal(f"Screen the notes for '{outcome.name}' first.{why}")
    _check_data(outcome)
    current = Protocol.of(outcome)
    version = current.version + 1 if current else 1
    counts_from = current.counts_from if current and not reread else version
    return Protocol(
        outcome=outcome, version=version, run=run, counts_from=counts_from, **outcome.choices()
    )


def _check_data(outcome: Outcome) -> None:
    study = outcome.study
    if any(masked(study, line)[0] != line for line in outcome.fields):
        raise Refusal(f"A field of '{outcome.name}' holds a masked word, which readers would see.")
    undated = study.patients.filter(enrolled=True, index_date=None)
    if outcome.has_window and (number := undated.count()):
        raise Refusal(
            f"The window of '{outcome.name}' counts from the index date, which is missing for "
            f"{count(number, 'patient')}. Import a roster with index dates, or remove the window."
        )
    for source in study.imports.filter(kind=Import.Kind.NOTES, published=True):
        if doubtful := outcome.eligible.keys() & set(source.unreliable_columns):
            raise Refusal(
                f"'{outcome.name}' chooses eligible notes by '{min(doubtful)}', but in "
                f"{source.file_name} some notes lack that column, or were already stored with "
                "another value. Withdraw the imports of those notes, and import them once."
            )
        if source.counts["new"] and (missing := outcome.eligible.keys() - set(source.columns)):
            raise Refusal(
                f"'{outcome.name}' chooses eligible notes by '{min(missing)}', but "
                f"{source.file_name} has no such column. "
                f"It has: {', '.join(source.columns) or 'none to choose by'}."
            )


def changed_choices(later: Choices, earlier: Choices) -> list[str]:
    frozen = earlier.choices()
    names = [name for name, value in later.choices().items() if value != frozen[name]]
    return list(dict.fromkeys(PERIODS.get(name, name) for name in names))


def differences(outcome: Outcome, current: Protocol) -> list[str]:
    """What a new version would change, in words."""
    changed = changed_choices(outcome, current)
    run = finished_run(outcome)
    # With no run yet, a trained scorer has been trained again.
    is_new = run.pk != current.run_id if run else outcome.is_trained
    if is_new and not {"terms", "concepts", "cues", "drop", "scorer", "cascade"} & set(changed):
        changed.append("scores")
    if current.charts.filter(obstacle=Basis.DATES_CHANGED).exists():
        changed.append("roster dates")
    return changed


def fingerprint(draft: Protocol) -> str:
    """Changes if anything does that a preview of the draft rests on, verdicts aside."""
    imports = draft.outcome.study.imports.filter(published=True).aggregate(Max("id"), Count("id"))
    facts = [draft.choices(), draft.run_id, draft.version, imports]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


@transaction.atomic
def freeze(*, draft: Protocol, by: User | None) -> None:
    draft.outcome.protocols.update(current=False)
    draft.opened_by = by
    draft.save()
    audit.log(
        draft.outcome.study,
        "review.opened",
        by=by,
        outcome=draft.outcome.key,
        version=draft.version,
        counts_from=draft.counts_from,
        run=draft.run_id,
        **draft.choices(),
    )


def caveats(study: Study) -> list[str]:
    """What someone about to use the outcome table should know."""
    notices = []
    for outcome in study.outcomes.all():
        current = Protocol.of(outcome)
        if current is None:
            notices.append(f"'{outcome.name}' is not open, so every patient is incomplete.")
        elif changed := differences(outcome, current):
            notices.append(
                f"'{outcome.name}' follows version {current.version} of its protocol. "
                f"Changes since then ({', '.join(changed)}) wait until you open a new version."
            )
    return notices


def start_opening(*, draft: Protocol, seen: str, by: User | None, previewed: bool = False) -> Job:
    """`seen` is the fingerprint of the draft whose counts the user looked at."""
    return start_job(
        study=draft.outcome.study,
        kind=Job.Kind.OPEN,
        by=by,
        outcome=draft.outcome.key,
        version=draft.version,
        reread=draft.counts_from == draft.version,
        fingerprint=seen,
        previewed=previewed,
    )
