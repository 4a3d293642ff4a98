"""Which passages a second person reads, and doing without one where there is nobody."""

from django.db import transaction
from django.db.models import QuerySet

from abstraction.charts import originals, rows_of, standing_of
from abstraction.ledger import Ledger
from abstraction.models import Answer, Chart, Protocol, Verdict
from studies import audit
from studies.locks import locked
from studies.models import Membership, Outcome, Role, Study, User

_LOTS = 10_000


def abstractors(study: Study) -> QuerySet[Membership]:
    return study.memberships.filter(role=Role.ABSTRACTOR, active=True, has_seen_arms=False)


def share_read_twice(choices: Outcome | Protocol) -> float:
    """At random, with today's team."""
    study = (choices.outcome if isinstance(choices, Protocol) else choices).study
    return choices.second_share if choices.second_share and abstractors(study).count() > 1 else 0


def second_read_for(protocol: Protocol, place: int, answer: str, by: User) -> str:
    """Why this read is to be followed by another, if it is. A place's last digits are random."""
    is_drawn = answer != Answer.UNSURE and place % _LOTS < protocol.second_share * _LOTS
    confirms = protocol.confirm_events and answer in (Answer.YES, Answer.EXCLUDE)
    team = set(
        abstractors(protocol.outcome.study).values_list("user", flat=True)
        if is_drawn or confirms
        else ()
    )
    if not team - {by.pk}:
        return ""
    if is_drawn and (protocol.double_review or len(team) > 1):
        return Verdict.SecondRead.RANDOM
    return Verdict.SecondRead.CONFIRM if confirms else ""


@transaction.atomic
def waive_second_reads(*, protocol: Protocol, by: User, own_only: bool = False) -> int:
    """Lets the first read stand alone wherever a second is awaited. Returns how many."""
    waived = 0
    for chart in locked(Chart.objects.filter(protocol=protocol, to_check__gt=0), skip_locked=True):
        chart.protocol = protocol
        for passage in standing_of(chart, originals(rows_of([chart])[chart.pk])).seconds:
            if not own_only or passage.first_reader == by.pk:
                Ledger(chart, passage.id).append(protocol, kind=Verdict.Kind.WAIVER, user_id=by.pk)
                waived += 1
    if waived:
        outcome = protocol.outcome
        outcome.study.check_unlocked()
        audit.log(outcome.study, "second_reads.waived", by=by, outcome=outcome.key, passages=waived)
    return waived
