"""Practice on adjudicated passages, apart from the study's results."""

from django.db.models import Count, Q, QuerySet

from abstraction.adjudication import decided
from abstraction.models import Answer, Attempt, Item, Protocol
from studies.models import Outcome, User


def to_practise(protocol: Protocol, user: User) -> QuerySet[Item]:
    """Those that the person has neither judged nor tried."""
    fresh = decided(protocol).exclude(verdicts__user=user).exclude(attempts__user=user)
    return fresh.order_by("place")


def attempt(*, item: Item, answer: Answer | str, by: User) -> None:
    """The first answer stands, so feedback cannot improve the score."""
    is_right = item.verdict is not None and answer == item.verdict.answer
    item.attempts.get_or_create(user=by, defaults={"answer": answer, "is_right": is_right})


def practice_scores(outcome: Outcome) -> dict[str, tuple[int, int]]:
    """For each person, the passages answered rightly, and those tried."""
    attempts = Attempt.objects.filter(item__chart__outcome=outcome).values_list("user__username")
    rows = attempts.annotate(right=Count("id", filter=Q(is_right=True)), tried=Count("id"))
    return {name: (right, tried) for name, right, tried in rows.order_by("user__username")}
