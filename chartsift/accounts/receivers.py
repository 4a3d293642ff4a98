"""What follows from signing in and out, and from leaving a team."""

from typing import Any

from allauth.mfa import signals as mfa
from allauth.mfa.models import Authenticator
from django.contrib.auth import signals as auth
from django.dispatch import receiver
from django.http import HttpRequest

from chartsift.accounts.idle import note_activity
from studies import audit, team
from studies.models import Study, User
from studies.sessions import end_sessions


@receiver(auth.user_logged_in)
def signed_in(request: HttpRequest, user: User, **_: Any) -> None:
    note_activity(request)
    audit.log(None, "signed_in", by=user)


@receiver(auth.user_logged_out)
def signed_out(request: HttpRequest, user: User | None, **_: Any) -> None:
    if user:
        audit.log(None, "signed_out", by=user, idle=hasattr(request, "was_idle"))


@receiver(auth.user_login_failed)
def wrong_password(credentials: dict[str, str], **_: Any) -> None:
    """A name that is no account may be a password in the wrong box, so it is not kept."""
    account = team.find_account(credentials.get("username", ""))
    audit.log(None, "sign_in.failed", by=account, step="password")


@receiver(mfa.authentication_failed)
def wrong_code(user: User, **_: Any) -> None:
    audit.log(None, "sign_in.failed", by=user, step="code")


@receiver(mfa.authenticator_added)
def factor_added(request: HttpRequest, user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        # Their other browsers got in without a code.
        end_sessions(user, keep=request.session.session_key)
        audit.log(None, "totp.added", by=user)


@receiver(mfa.authenticator_removed)
def factor_removed(user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        audit.log(None, "totp.removed", by=user)


@receiver(mfa.authenticator_reset)
def codes_renewed(user: User, **_: Any) -> None:
    audit.log(None, "recovery_codes.made", by=user)


@receiver(team.member_removed)
def release_leases(study: Study, user: User, **removal: Any) -> None:
    # Imported here, since every command loads this module as it starts.
    from abstraction.leases import release_all_held_by

    release_all_held_by(study=study, holder=user, by=removal["by"])
