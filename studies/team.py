"""Accounts and their roles in a study."""

from django.db import transaction
from django.dispatch import Signal

from studies import audit
from studies.models import Membership, Role, Study, User
from studies.permissions import studies_of
from studies.refusal import Refusal
from studies.sessions import end_sessions
from studies.tokens import revoke_tokens

# Sent with study, user and by, inside the transaction that removes them.
member_removed = Signal()


def find_account(name: str) -> User | None:
    return User.objects.filter(username__iexact=User.normalize_username(name)).first()


@transaction.atomic
def add_member(*, study: Study, name: str, role: str, by: User | None) -> User:
    """Gives a role to an account, which is made if need be. A new account has no password."""
    user = find_account(name)
    if user is None:
        user = User(username=name)
        user.set_unusable_password()
        user.full_clean()
        user.save()
    if role != Role.ADMIN and user == by:
        raise Refusal("You cannot lower your own role. Ask another admin.")
    Membership.objects.update_or_create(
        study=study, user=user, defaults={"role": role, "active": True}
    )
    audit.log(study, "member.set", by=by, member=user.username, role=role)
    return user


@transaction.atomic
def remove_member(*, study: Study, user: User, by: User | None) -> None:
    """Their sessions and leases end, and their verdicts and hours stay."""
    if user == by:
        raise Refusal("You cannot remove yourself. Ask another admin.")
    study.memberships.filter(user=user).update(active=False)
    member_removed.send(Membership, study=study, user=user, by=by)
    end_sessions(user)
    if not studies_of(user).exists():
        revoke_tokens(tokens=user.tokens.all(), by=by)
    audit.log(study, "member.removed", by=by, member=user.username)
