from pathlib import Path

import click

from abstraction.models import Protocol
from abstraction.protocols import differences
from chartsift.accounts.bindings import reset_sso
from chartsift.accounts.totp import reset_totp
from chartsift.cli.finding import find_study
from chartsift.study_file import apply_study_file
from studies import team
from studies.links import password_link, public_address
from studies.models import Role, User
from studies.refusal import Refusal
from studies.tokens import issue_token, revoke_tokens
from studies.wording import count


@click.group("study")
def study_command() -> None:
    """Create or change a study."""


@study_command.command("apply")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def apply(file: Path) -> None:
    """Create the study that FILE describes, or bring it in line with FILE."""
    study, unlisted = apply_study_file(path=file, by=None)
    click.echo(f"Saved the study '{study.slug}'.")
    for outcome in unlisted:
        click.echo(f"The outcome '{outcome.key}' is not in the file. It is kept as it was.")
    for outcome in study.outcomes.all():
        current = Protocol.of(outcome)
        if current and (changed := differences(outcome, current)):
            click.echo(
                f"The review of '{outcome.key}' keeps version {current.version} until you run "
                f"`screen` and `open` again. Changed: {', '.join(changed)}."
            )


@click.group("user")
def user_command() -> None:
    """Add people to a study."""


def _print_link(user: User) -> None:
    path = password_link(study=None, user=user, by=None)
    click.echo(f"{user.username} can choose a password, once and within a week, at")
    click.echo(public_address() + path)


@user_command.command("add")
@click.argument("name")
@click.option("--study", "slug", required=True, metavar="SLUG")
@click.option("--role", required=True, type=click.Choice(Role.values))
@click.option("--token", is_flag=True, help="Print an API token as the last word.")
def add(name: str, slug: str, role: str, token: bool) -> None:
    """Give NAME a role in a study. The account is made if there is none."""
    user = team.add_member(study=find_study(slug), name=name, role=role, by=None)
    click.echo(f"{user.username} now has the role {role} in '{slug}'.")
    if not user.has_usable_password():
        _print_link(user)
    if token:
        secret = issue_token(user=user, name="Made on the command line", by=None)
        click.echo(f"API token, shown only now: {secret}")


@user_command.command("link")
@click.argument("name")
def link(name: str) -> None:
    """Print a link with which NAME chooses a new password."""
    _print_link(_account(name))


@user_command.command("revoke")
@click.argument("name")
def revoke(name: str) -> None:
    """End all of NAME's API tokens."""
    revoked = revoke_tokens(tokens=_account(name).tokens.all(), by=None)
    click.echo(f"Revoked {count(revoked, 'token')}.")


@user_command.command("reset-totp")
@click.argument("name")
def reset_second_factor(name: str) -> None:
    """Turn off NAME's two-step sign-in, after a lost phone."""
    reset_totp(user=(user := _account(name)), by=None)
    click.echo(f"{user.username} is signed out, and can set up two-step sign-in again.")


@user_command.command("reset-sso")
@click.argument("name")
def reset_single_sign_on(name: str) -> None:
    """Unbind NAME from their single sign-on identity, after the provider made a new one."""
    reset_sso(user=(user := _account(name)), by=None)
    click.echo(f"{user.username} is signed out. Their next single sign-on is matched by name.")


def _account(name: str) -> User:
    user = team.find_account(name)
    if user is None:
        raise Refusal(f"There is no account '{name}'.")
    return user
