"""Accounts and their roles in a study."""

from typing import Any

from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import transaction
from django.db.models import F
from django.dispatch import Signal
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.http import urlsafe_base64_encode

from studies import audit
from studies.locks import exclusive
from studies.models import Membership, Role, Study, User
from studies.permissions import studies_of
from studies.refusal import Refusal
from studies.sessions import end_sessions
from studies.tokens import revoke_tokens

# Sent with study, user and by, inside the transaction that removes them.
member_removed = Signal()


class _PasswordLinks(PasswordResetTokenGenerator):
    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        """A newer link ends it. So does joining a study, to which its maker may have no right."""
        studies = sorted(user.memberships.filter(active=True).values_list("study_id", flat=True))
        return f"{super()._make_hash_value(user, timestamp)}{studies}{user.password_links}"


password_links = _PasswordLinks()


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


def password_link(*, study: Study | None, user: User, by: User | None) -> str:
    """The path of a page where the user chooses a password. It works once."""
    audit.log(study, "password_link.made", by=by, member=user.username)
    User.objects.filter(pk=user.pk).update(password_links=F("password_links") + 1)
    user.refresh_from_db(fields=["password_links"])
    uid = urlsafe_base64_encode(str(user.pk).encode())
    return reverse("set-password", args=[uid, password_links.make_token(user)])


def needs_first_admin() -> bool:
    return not User.objects.filter(is_superuser=True).exists()


def first_admin_key() -> str:
    """Printed at start-up, so only someone who can read the server's output can claim it."""
    return salted_hmac("first admin", "", algorithm="sha256").hexdigest()[:32]


def is_first_admin_key(key: str) -> bool:
    return constant_time_compare(key, first_admin_key()) and needs_first_admin()


def create_first_admin(*, user: User) -> None:
    with exclusive("first-admin"), transaction.atomic():
        if not needs_first_admin():
            raise Refusal("This installation already has an admin.")
        user.is_superuser = True
        user.save()
        audit.log(None, "first_admin.created", by=user)
