from django.db import transaction

from studies import audit
from studies.models import Membership, Role, Study, User


@transaction.atomic
def unblind(*, study: Study, what: str, reason: str, by: User | None) -> None:
    """Comes before every sight of an arm. The person can no longer judge passages."""
    audit.log(study, "unblinded", by=by, table=what, reason=audit.without_ids(study, reason))
    if by:
        Membership.objects.update_or_create(
            study=study,
            user=by,
            defaults={"has_seen_arms": True},
            create_defaults={"has_seen_arms": True, "role": Role.ADMIN},
        )
