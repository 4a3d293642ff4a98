"""Adding a verdict to those on a passage and its copies. Call with the chart locked."""

from collections.abc import Mapping
from typing import Any

from django.db.models import F, QuerySet
from django.db.models.lookups import In

from abstraction.charts import Row, refresh, rows_of
from abstraction.models import Chart, Comment, Details, Item, Protocol, Verdict
from abstraction.settling import GIVEN, Given, checked_values, rule_of, settle, still_counting
from abstraction.stopping import Passage
from studies.batches import update_rows
from studies.locks import locked
from studies.prepared import prepared
from studies.refusal import Refusal


@prepared
def _charts_of(items: list[int]) -> QuerySet[Chart]:
    ids = Item.objects.filter(pk__in=items).values("chart")
    return locked(Chart.objects.filter(pk__in=ids).order_by("id"))


@prepared
def _verdicts_on(items: list[int]) -> QuerySet[Verdict, Any]:
    return Verdict.objects.filter(In(F("item"), items)).order_by("id").values_list(*GIVEN)


def lock_charts(protocol: Protocol, item_ids: list[int]) -> list[Chart]:
    charts = _charts_of(item_ids)
    for chart in charts:
        if chart.protocol_id == protocol.pk:
            chart.protocol = protocol  # saves a query
    return charts


class Ledger:
    def __init__(self, chart: Chart, item_id: int) -> None:
        self.chart, self.item_id = chart, item_id
        self._rule = rule_of(chart.protocol, chart.index_date, chart.end_date)
        self._rows = rows_of([chart])[chart.pk]
        own = next((row for row in self._rows if row.passage.id == item_id), None)
        if own is None:  # a late answer to a passage that is no longer flagged
            item = Item.objects.get(pk=item_id)
            passage = Passage(item_id, item.date, item.place, "")
            own = Row(passage, "", False, item.predates, False, item.note_id)
        group = [row for row in self._rows if own.copy_key and row.copy_key == own.copy_key] or [
            own
        ]
        self.predates, self.place = own.predates, own.passage.place
        self._day, self._ids = min(r.passage.date for r in group), [r.passage.id for r in group]
        self.given = list(map(Given._make, _verdicts_on(self._ids)))

    @property
    def counting(self) -> list[Given]:
        protocol = self.chart.protocol
        return still_counting(protocol, self._rule, self._day, self.predates, self.given)

    @property
    def superseded(self) -> int | None:
        """What a new read takes the place of: an undo, or a verdict that no longer counts."""
        kept = {each.replaces for each in self.given} | {each.id for each in self.counting}
        old = [each.id for each in self.given if each.item == self.item_id and each.id not in kept]
        return old[-1] if old else None

    def values_for(self, answer: str, given: Mapping[str, Any]) -> dict[str, Any]:
        protocol = self.chart.protocol
        if unknown := given.keys() - {field.key for field in protocol.asked}:
            raise Refusal(f"This outcome has no field '{min(unknown)[:50]}'.")
        try:
            return checked_values(protocol, self._rule, answer, given, self._day)
        except ValueError as error:
            raise Refusal(str(error)) from None

    def append(
        self,
        protocol: Protocol,
        comment: str = "",
        values: Mapping[str, Any] | None = None,
        **fields: Any,
    ) -> None:
        """`protocol` is the one under which it was given."""
        verdict = Verdict.objects.create(
            item_id=self.item_id,
            outcome_id=self.chart.outcome_id,
            protocol_id=protocol.pk,
            **{"predates": self.predates} | fields,
        )
        if comment := comment.strip():
            Comment.objects.create(verdict=verdict, text=comment)
        if values:
            Details.objects.create(verdict=verdict, values=values)
        about = verdict.pk, self.item_id, verdict.user_id, verdict.kind, verdict.answer
        how = verdict.replaces_id, protocol.version, verdict.predates, verdict.second_read
        self.given.append(Given(*about, *how, values))
        settled = settle(self.chart.protocol, self.counting)
        update_rows([Item(pk=pk, **settled._asdict()) for pk in self._ids], settled._fields)
        self._rows = [
            row._replace(passage=Passage(*row.passage[:3], *settled[:3]))
            if row.passage.id in self._ids
            else row
            for row in self._rows
        ]
        refresh(self.chart, self._rows)
