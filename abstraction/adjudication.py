"""A coordinator's decisions on unsure verdicts and on disagreements."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from abstraction.charts import originals, rows_of, standing_of
from abstraction.ledger import Ledger, lock_charts
from abstraction.models import Item, Protocol, Verdict
from abstraction.stopping import DISPUTED, TO_DECIDE
from studies.batches import batched
from studies.models import User
from studies.refusal import Refusal


def _originals(protocol: Protocol) -> QuerySet[Item]:
    return Item.objects.filter(chart__protocol=protocol, flagged=True, is_copy=False)


def awaiting_decision(protocol: Protocol) -> list[Item]:
    """Those that could change a result, earliest note of a patient first."""
    items: list[Item] = []
    for charts in batched(protocol.charts.filter(unsure__gt=0), max_rows=5000):
        rows = rows_of(charts)
        ids = [p.id for c in charts for p in standing_of(c, originals(rows[c.pk])).unsure]
        items += Item.objects.filter(id__in=ids)
    return sorted(items, key=lambda item: item.place)


def decided(protocol: Protocol) -> QuerySet[Item]:
    decisions = Verdict.objects.filter(outcome=protocol.outcome_id, kind=Verdict.Kind.ADJUDICATION)
    near = Item.objects.filter(chart__in=decisions.values("item__chart"))  # few of a large study
    found = _originals(protocol).filter(id__in=near, verdict__kind=Verdict.Kind.ADJUDICATION)
    return found.order_by("-verdict")


def open_to_decision(protocol: Protocol) -> QuerySet[Item]:
    """An earlier decision can be corrected, too."""
    return _originals(protocol).filter(
        Q(answer__in=TO_DECIDE) | Q(verdict__kind=Verdict.Kind.ADJUDICATION)
    )


@transaction.atomic
def adjudicate(
    *,
    verdict: Verdict,
    protocol: Protocol,
    answer: str,
    reason: str,
    fields: Mapping[str, Any] | None = None,
    by: User,
) -> None:
    """`verdict` is the latest that the person saw."""
    (chart,) = lock_charts(protocol, [verdict.item_id])
    protocol.outcome.study.check_unlocked()
    item = open_to_decision(protocol).filter(chart=chart, verdict=verdict).first()
    if item is None:
        own = Verdict.objects.filter(replaces=verdict, user=by, answer=answer)
        for values in own.values_list("details__values", flat=True):
            if (values or {}) == Ledger(chart, verdict.item_id).values_for(answer, fields or {}):
                return  # the same request again
        raise Refusal("Someone changed that verdict while you were reading. Nothing was saved.")
    if item.answer == DISPUTED and not reason.strip():
        raise Refusal("Give a reason for your decision. It teaches new abstractors, too.")
    ledger = Ledger(chart, item.pk)
    is_free = verdict.pk not in {each.replaces for each in ledger.given}
    ledger.append(
        protocol,
        reason,
        ledger.values_for(answer, fields or {}),
        kind=Verdict.Kind.ADJUDICATION,
        user_id=by.pk,
        answer=answer,
        replaces_id=verdict.pk if is_free else None,
    )
