import json
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from abstraction import sampling
from abstraction.sample_progress import progress_of
from analysis.phenotypes.samples import draw_any_sample
from chartsift.cli.finding import find_outcome, find_study, outcome_option
from chartsift.cli.writing import written_whole
from studies.models import Sample
from studies.models.outcome import new_seed
from studies.refusal import Refusal


@click.command("sample")
@click.argument("slug")
@outcome_option
@click.option("--purpose", type=click.Choice(Sample.Purpose.values), default="validation")
@click.option("--size", type=click.IntRange(1), help="How many patients to draw.")
@click.option("--by", "columns", multiple=True, help="Stratify by a roster column, or by score.")
@click.option("--take", type=(str, int), multiple=True, metavar="STRATUM N", help="To oversample.")
@click.option("--readers", type=click.IntRange(1, 2), help="Default: 2 to label patients, else 1.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=new_seed)
@click.option("--from-import", type=click.IntRange(1, 2**62), help="Validate on these labels.")
def sample_command(
    slug: str,
    key: str | None,
    columns: tuple[str],
    take: tuple[tuple[str, int]],
    from_import: int | None,
    **design: Any,
) -> None:
    """Draw patients for whole-chart reading. With no --size, list the samples."""
    outcome = find_outcome(find_study(slug), key)
    if from_import:
        _check_nothing_is_drawn(design["purpose"])
        source = outcome.study.imports.filter(job=from_import, published=True).first()
        if source is None:
            raise Refusal(f"The study has no import {from_import}.")
        sampling.adopt_labels(outcome=outcome, source=source, stratified_by=columns, by=None)
    elif design["size"]:
        draw_any_sample(outcome=outcome, stratified_by=columns, fixed=dict(take), by=None, **design)
    for found in map(progress_of, outcome.samples.all()):
        click.echo(
            f"{found.sample.name}, seed {found.sample.seed}: {found.read} of {found.drawn} read."
        )
        for each in found.strata:
            click.echo(f"  {each.name}: {each.drawn:,} of {each.size:,}, weight {each.weight:.2f}")


def _check_nothing_is_drawn(purpose: str) -> None:
    source_of = click.get_current_context().get_parameter_source
    given = [f"--purpose {purpose}"] if purpose != Sample.Purpose.VALIDATION else []
    for name in ("size", "take", "readers", "seed"):
        if source_of(name) != ParameterSource.DEFAULT:
            given.append(f"--{name}")
    if given:
        raise Refusal(
            "--from-import makes a validation sample of patients who are already drawn and read. "
            f"Leave out {', '.join(given)}."
        )


@click.command("validate")
@click.argument("slug")
@outcome_option
@click.option("--threshold", type=click.FloatRange(0, 1))
def validate_command(slug: str, key: str | None, threshold: float | None) -> None:
    """Print the figures of the validation and of the planner, as JSON."""
    from analysis.summaries import validation_summary  # the statistics are slow to load

    outcome = find_outcome(find_study(slug), key)
    click.echo(json.dumps(validation_summary(outcome, threshold), indent=1))


@click.command("report")
@click.argument("slug")
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
@outcome_option
@click.option("--unblinded", is_flag=True, help="Show the result by arm. This is logged.")
@click.option("--reason", default="", help="Why you unblind, for the audit log.")
@click.option("--control", default="", metavar="ARM", help="The arm to compare the others with.")
def report_command(slug: str, key: str | None, out: Path, **options: Any) -> None:
    """Write the report as one HTML file."""
    from analysis.report import write_report

    outcome = find_outcome(find_study(slug), key)
    with written_whole(out) as file:
        file.write(write_report(outcome=outcome, by=None, **options).encode())
    click.echo(f"Wrote {out}.")
