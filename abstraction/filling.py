"""Bringing the queue up to date with the protocol, the roster and the screened notes."""

from collections.abc import Generator

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from abstraction.basis import NOT_ENROLLED, Basis
from abstraction.charts import derive_from, rows_of
from abstraction.models import Assignment, Chart, Item, Protocol
from abstraction.settling import Settled
from abstraction.survey import Survey, survey
from studies.batches import batched, insert_rows, update_rows
from studies.jobs import Progress
from studies.locks import locked
from studies.models import Patient
from studies.query_plans import after_writing, none_of

PATIENTS_AT_A_TIME = 100

_FROM_NOTES = [
    *("protocol_id", "revision", "index_date", "end_date", "obstacle"),
    *("notes", "passages", "copies", "words"),
]
_PER_PROTOCOL = [
    *("flagged", "score", "place", "words_to_here", "copy_key", "is_copy", "predates"),
    *Settled._fields,
]


def out_of_date(protocol: Protocol) -> QuerySet[Patient]:
    charts = Chart.objects.filter(outcome=protocol.outcome_id, patient=OuterRef("pk"))
    fresh = charts.filter(protocol=protocol, revision=OuterRef("revision"))
    return Patient.objects.filter(
        Q(enrolled=True) | Exists(charts),
        none_of(fresh),
        study=protocol.outcome.study_id,
    )


def fill_queue(protocol: Protocol) -> Generator[Progress, None, None]:
    """Until its turn comes, a patient who is out of date is exported as incomplete."""
    awaiting_scores = protocol.charts.filter(obstacle=Basis.UNSCREENED).values("patient")
    patients = out_of_date(protocol) | Patient.objects.filter(id__in=awaiting_scores)
    # By their random codes, so that a reader who starts early meets no roster order.
    ids = list(patients.order_by("code").values_list("id", flat=True))
    for n, batch in enumerate(batched(ids, max_rows=PATIENTS_AT_A_TIME)):
        step = f"Filling the queue for {protocol.outcome.name}"
        yield Progress(step, n * PATIENTS_AT_A_TIME / len(ids))
        _fill(protocol, batch)
    after_writing(len(ids), Chart, Item)


@transaction.atomic
def _fill(protocol: Protocol, patient_ids: list[int]) -> None:
    rows = Chart.objects.filter(outcome=protocol.outcome_id, patient__in=patient_ids)
    stored = {chart.patient_id: chart for chart in locked(rows.order_by("id"))}
    surveys = survey(protocol, list(Patient.objects.filter(id__in=patient_ids)))
    for each in surveys:
        if chart := stored.get(each.chart.patient_id):
            _carry_over(each, chart)
    Chart.objects.bulk_create(each.chart for each in surveys if each.chart.pk is None)
    charts = [each.chart for each in surveys]
    items = Item.objects.filter(chart__in=[chart.pk for chart in charts])
    _store_items(surveys, items)

    leases = Assignment.objects.filter(item__in=items, state=Assignment.State.HELD)
    stale = Q(protocol__version__lt=protocol.counts_from) | Q(item__flagged=False)
    leases.filter(stale | ~Q(predates=F("item__predates"))).update(state=Assignment.State.RELEASED)
    flagged, changed = rows_of(charts), set(_FROM_NOTES)
    for chart in charts:
        changed.update(derive_from(chart, flagged[chart.pk]))
    update_rows(charts, sorted(changed))


def _carry_over(new: Survey, chart: Chart) -> None:
    """Puts the survey's findings on the stored chart."""
    found = new.chart
    moved = (found.index_date, found.end_date) != (chart.index_date, chart.end_date)
    same_version = chart.protocol_id == found.protocol_id
    undated = chart.obstacle == Basis.NO_INDEX_DATE or NOT_ENROLLED in (
        chart.obstacle,
        found.obstacle,
    )
    if moved and same_version and not undated:
        # The dates are part of the protocol: only a new version takes up new ones.
        found.index_date, found.end_date = chart.index_date, chart.end_date
        found.obstacle, new.flags = Basis.DATES_CHANGED, []
    for name in _FROM_NOTES:
        setattr(chart, name, getattr(found, name))
    chart.protocol, new.chart = found.protocol, chart


def _store_items(surveys: list[Survey], items: QuerySet[Item]) -> None:
    stored = {(item.note_id, item.start, item.end): item for item in items}
    kept, new = [], []
    for each in surveys:
        for group, place in each.placed():
            for n, flag in enumerate(group.flags):
                copy = group.key, n > 0, group.predates
                values = (True, flag.score, place, flag.words_to_here, *copy, *group.settled)
                if item := stored.pop(flag[:3], None):
                    for name, value in zip(_PER_PROTOCOL, values, strict=True):
                        setattr(item, name, value)
                    kept.append(item)
                else:
                    new.append((each.chart.pk, *flag[:3], flag.date, *values))
    for item in stored.values():
        item.flagged, item.copy_key = False, ""
    update_rows([*kept, *stored.values()], _PER_PROTOCOL)
    insert_rows(Item, ["chart", "note", "start", "end", "date", *_PER_PROTOCOL], new)
