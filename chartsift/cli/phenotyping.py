import click

from analysis.models import Cohort
from analysis.phenotypes.cohorts import MATCH_CONTROLS, discard_cohorts, start_phenotyping
from analysis.phenotypes.new_study import start_study_from
from chartsift.cli.finding import find_outcome, find_outcomes, find_study, outcome_option
from chartsift.cli.waiting import wait_for


@click.command("phenotype")
@click.argument("slug")
@click.option("--method", type=click.Choice(Cohort.Method.values))
@click.option("--discard", is_flag=True, help="Delete an outcome's candidates, cases and controls.")
@outcome_option
def phenotype_command(slug: str, method: str | None, discard: bool, key: str | None) -> None:
    """Find the candidates and the cases. The method that ran last is exported and matched."""
    if method and not discard:
        for outcome in find_outcomes(find_study(slug), key):
            wait_for(start_phenotyping(outcome=outcome, method=method, by=None))
    elif discard and not method:
        outcome = find_outcome(find_study(slug), key)
        discard_cohorts(outcome=outcome, by=None)
        click.echo(f"Discarded the cohorts of '{outcome.name}'.")
    else:
        raise click.UsageError("Give either --method or --discard.")


@click.command("match")
@click.argument("slug")
@outcome_option
def match_command(slug: str, key: str | None) -> None:
    """Match controls to the cases."""
    outcome = find_outcome(find_study(slug), key)
    wait_for(start_phenotyping(outcome=outcome, method=MATCH_CONTROLS, by=None))


@click.command("enrol")
@click.argument("slug")
@click.argument("new_slug")
@outcome_option
def enrol_command(slug: str, new_slug: str, key: str | None) -> None:
    """Create the study NEW_SLUG, with the cases and their controls as its roster."""
    outcome = find_outcome(find_study(slug), key)
    wait_for(start_study_from(outcome=outcome, slug=new_slug, name=new_slug, by=None))
