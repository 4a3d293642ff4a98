"""The counts, and the rows that would change, if a draft protocol were opened."""

from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.utils import timezone

from abstraction.basis import Basis
from abstraction.charts import derive
from abstraction.models import Protocol
from abstraction.protocols import draft_protocol
from abstraction.results import Result, outcome_table, result_of
from abstraction.stopping import Passage
from abstraction.survey import Survey, survey
from studies.batches import batched
from studies.jobs import finish
from studies.models import Outcome
from studies.refusal import Refusal

CHANGES_LISTED = 1000


class Change(NamedTuple):
    patient_id: str
    before: Result
    after: Result


@dataclass
class Preview:
    counts: Counter[str] = field(default_factory=Counter)
    changes: list[Change] = field(default_factory=list)


def preview(draft: Protocol) -> Preview:
    """Refuses a draft that would give abstractors nothing to read."""
    return finish(_previewing(draft))


def page_of_counts(outcome: Outcome, *, reread: bool) -> Generator[float, None, dict[str, Any]]:
    draft = draft_protocol(outcome, reread=reread)
    found: dict[str, Any] = {
        "columns": _column_values(draft),
        "at": f"{timezone.localtime():%H:%M}",
    }
    try:
        result = yield from _previewing(draft)
    except Refusal as refusal:  # the columns may show why
        return found | {"refusal": str(refusal)}
    listed = [list(map(str, change)) for change in result.changes[:CHANGES_LISTED]]
    return found | {"counts": result.counts, "changes": listed, "rows_changed": len(result.changes)}


def _previewing(draft: Protocol) -> Generator[float, None, Preview]:
    outcome, result = draft.outcome, Preview()
    study = outcome.study
    before = {row.patient: row for row in outcome_table(outcome)} if draft.version > 1 else {}
    cohort = study.patients.filter(enrolled=True).defer("columns", "arm")
    for patients in batched(cohort):
        yield result.counts["patients"] / len(cohort)
        for each in survey(draft, patients):
            after, chart = _result(draft, each), each.chart
            result.counts.update(
                patients=1,
                notes=chart.notes,
                passages=chart.passages,
                flagged=chart.flagged,
                to_read=chart.to_read,
                patients_flagged=int(chart.flagged > 0),
                patients_without_notes=int(chart.notes == 0),
                patients_unscreened=int(chart.obstacle == Basis.UNSCREENED),
            )
            row = before.get(chart.patient_id)
            if row and (row.result.status, *row.result[1:]) != (after.status, *after[1:]):
                result.changes.append(Change(row.patient_id, row.result, after))
    result.counts["notes_left_out"] = study.notes_in_use - result.counts["notes"]
    result.changes.sort()
    _check_flags(draft, result.counts)
    return result


def _result(draft: Protocol, each: Survey) -> Result:
    chart = each.chart
    # With no verdicts to carry, copies change no row, and finding them means reading the notes.
    groups = each.groups(find_copies=bool(each.verdicts))
    passages = [Passage(n, g.flags[0].date, n, *g.settled[:3]) for n, g in enumerate(groups)]
    derive(chart, passages, held=())
    event_date = None if chart.event_id is None else passages[chart.event_id].day
    dates = chart.index_date, chart.end_date
    return result_of(draft.outcome.study, draft, chart.basis, dates, event_date)


def _check_flags(draft: Protocol, counts: Counter[str]) -> None:
    if not counts["notes"]:
        raise Refusal(
            f"No note counts for '{draft.outcome.name}': each is outside the window or not "
            "eligible. Check the window, the eligible notes and the index dates."
        )
    if not counts["flagged"]:
        cause = (
            "The terms flag"
            if draft.scorer == "rules"
            else f"A threshold of {draft.threshold:g} flags"
        )
        advice = "Add or change terms" if draft.scorer == "rules" else "Lower the threshold"
        raise Refusal(
            f"{cause} nothing in the notes that count for '{draft.outcome.name}', "
            f"so there would be nothing to read. {advice}."
        )


def _column_values(draft: Protocol) -> list[tuple[str, str, int, bool]]:
    """Each value of the columns that decide eligibility: its notes, and whether it is allowed.

    A misspelt or forgotten value silently leaves notes out, and shows here.
    """
    if not draft.eligible:
        return []
    notes = draft.outcome.study.notes.in_use().values_list("columns", flat=True)
    found = Counter(
        (name, row.get(name, "")) for row in notes.iterator() for name in draft.eligible
    )
    seen = {(name, value.casefold()) for name, value in found}
    unused = [
        (n, v)
        for n, values in draft.eligible.items()
        for v in values
        if (n, v.casefold()) not in seen
    ]
    rows = [*((pair, 0) for pair in unused), *found.most_common(60)]
    return [(name, value, notes, draft.allows(name, value)) for (name, value), notes in rows]
