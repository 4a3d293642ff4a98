"""What came in with a notes import, to judge the extract by."""

import statistics
from collections import Counter
from typing import Any

from django.db.models import Count, Exists, OuterRef

from studies.models import Import, Note

_SIZES = {1: "1", 5: "2 to 5", 10: "6 to 10", 20: "11 to 20", 50: "21 to 50", 100: "51 to 100"}
_MOST_TYPES, _MOST_PERIODS = 15, 36


def arrivals(source: Import) -> dict[str, Any]:
    """Each breakdown is a list of [label, number]."""
    outcomes = [outcome for outcome in source.study.outcomes.all() if outcome.has_window]
    enrolled = source.study.patients.filter(enrolled=True)
    dates = {row[0]: row[1:] for row in enrolled.values_list("id", "index_date", "end_date")}
    by_day = source.notes.values_list("patient", "date").annotate(Count("id"))
    per_patient, months, outside = Counter[int](), Counter[int](), Counter[str]()
    for patient, day, notes in by_day.iterator():
        per_patient[patient] += notes
        months[day.year * 12 + day.month - 1] += notes
        for outcome in outcomes:
            if patient in dates and (window := outcome.window(*dates[patient])):
                outside[outcome.name] += 0 if window[0] <= day <= window[1] else notes
    sizes = Counter(
        next((words for most, words in _SIZES.items() if notes <= most), "over 100")
        for notes in per_patient.values()
    )
    types = source.notes.values_list("columns__note_type").annotate(n=Count("id")).order_by("-n")
    twin = Note.objects.filter(
        id__lt=OuterRef("id"),
        replaced_by=None,
        **{name: OuterRef(name) for name in ("patient", "date", "digest")},
    )
    return {
        "median": statistics.median_low(per_patient.values() or [0]),
        "most": max(per_patient.values(), default=0),
        "per_patient": [[words, sizes[words]] for words in (*_SIZES.values(), "over 100")],
        "types": _largest([[str(name or "(none)"), n] for name, n in types]),
        "over_time": _periods(months),
        "outside": list(outside.items()),
        "duplicated": source.notes.filter(Exists(twin), words__gt=0).count(),
    }


def _largest(rows: list[list[Any]]) -> list[list[Any]]:
    rest = sum(number for _, number in rows[_MOST_TYPES:])
    return rows[:_MOST_TYPES] + ([["(all others)", rest]] if rest else [])


def _periods(months: Counter[int]) -> list[list[Any]]:
    """By month, or by year over a long span. A month with no notes shows, as a gap may matter."""
    span = range(min(months, default=0), max(months, default=-1) + 1)
    if len(span) <= _MOST_PERIODS:
        return [[f"{month // 12}-{month % 12 + 1:02}", months[month]] for month in span]
    years = Counter[str]()
    for month in sorted(months):
        years[str(month // 12)] += months[month]
    return [list(pair) for pair in years.items()]
