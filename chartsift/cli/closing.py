import click

from analysis.locking import lock_study, unlock_study
from chartsift.backups import check_holds_data
from chartsift.cli.finding import find_study
from chartsift.cli.waiting import wait_for
from chartsift.erasing import start_erasing
from studies.refusal import Refusal
from studies.seals import faults_in_the_log


@click.command("lock")
@click.argument("slug")
def lock_command(slug: str) -> None:
    """Freeze the study's results under a fingerprint, which its exports then carry."""
    lock_study(study=(study := find_study(slug)), by=None)
    click.echo(f"Locked, with the fingerprint {study.locked_as}")


@click.command("unlock")
@click.argument("slug")
@click.option("--reason", required=True, help="For the audit log.")
def unlock_command(slug: str, reason: str) -> None:
    """Let the study change again."""
    unlock_study(study=find_study(slug), reason=reason, by=None)
    click.echo("Unlocked.")


@click.command("erase")
@click.argument("slug")
@click.option("--patient", metavar="ID", help="The patient who withdrew.")
@click.option("--everyone", is_flag=True, help="The whole study.")
@click.confirmation_option(prompt="This cannot be undone. Erase?")
def erase_command(slug: str, patient: str | None, everyone: bool) -> None:
    """Erase a patient, or the whole study, from the database and its files."""
    if everyone == (patient is not None):
        raise Refusal("Give either --patient ID or --everyone.")
    wait_for(start_erasing(study=find_study(slug), patient_id=patient, by=None))


@click.command("verify")
def verify_command() -> None:
    """Check that no entry of the audit log was altered or removed."""
    check_holds_data()
    if faults := list(faults_in_the_log()):
        raise Refusal("\n".join(["The audit log is not as it was written.", *faults[:50]]))
    click.echo("The audit log is as it was written.")
