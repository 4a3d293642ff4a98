"""A coordinator's decisions on unsure verdicts."""

from django.db import transaction
from django.db.models import F, Q, QuerySet

from abstraction.models import Answer, Protocol, Verdict
from abstraction.stopping import closes
from abstraction.verdicts import append_verdict, history, lock_charts
from studies.models import User
from studies.refusal import Refusal


def _standing(protocol: Protocol) -> QuerySet[Verdict]:
    return Verdict.objects.filter(
        outcome=protocol.outcome_id,
        replaced_by=None,
        item__flagged=True,
        item__answer=F("answer"),
        item__chart__protocol=protocol,
    )


def awaiting_decision(protocol: Protocol) -> list[int]:
    """Ids of the unsure verdicts that could change a result, earliest note of a patient first."""
    unsure = _standing(protocol).filter(answer=Answer.UNSURE, item__chart__unsure__gt=0)
    rows = unsure.order_by("item__place").values_list(
        "id", "item__date", "item__chart__event__date"
    )
    return [pk for pk, day, event in rows if not (event and closes(protocol.stop, event, day))]


def decided(protocol: Protocol) -> QuerySet[Verdict]:
    return _standing(protocol).filter(kind=Verdict.Kind.ADJUDICATION).order_by("-id")


def open_to_decision(protocol: Protocol) -> QuerySet[Verdict]:
    """An earlier decision can be corrected, too."""
    return _standing(protocol).filter(Q(answer=Answer.UNSURE) | Q(kind=Verdict.Kind.ADJUDICATION))


@transaction.atomic
def adjudicate(*, verdict: Verdict, protocol: Protocol, answer: str, reason: str, by: User) -> None:
    (chart,) = lock_charts(protocol, [verdict.item_id])
    if not open_to_decision(protocol).filter(pk=verdict.pk).exists():
        if Verdict.objects.filter(replaces=verdict, user=by, answer=answer).exists():
            return
        raise Refusal("Someone changed that verdict while you were reading. Nothing was saved.")
    append_verdict(
        chart,
        verdict.item_id,
        history(verdict.item_id),
        protocol,
        reason,
        kind=Verdict.Kind.ADJUDICATION,
        user_id=by.pk,
        answer=answer,
    )
