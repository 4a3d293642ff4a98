import json
from typing import Any

import click

from analysis.power_request import PowerForm
from studies.refusal import Refusal


@click.command("power")
@click.option("--n1", required=True, help="Patients in the control arm.")
@click.option("--n2", required=True, help="Patients in the other arm.")
@click.option("--p1", required=True, help="The true proportion in the control arm.")
@click.option("--p2", help="That in the other arm, for power and sample size.")
@click.option("--sensitivity", help="Default: 1.")
@click.option("--specificity", help="Default: 1.")
@click.option("--alpha", help="Two-sided. Default: 0.05.")
@click.option("--power", help="Default: 0.8.")
@click.option("--seed", help="Of the simulation. Default: 1.")
@click.option("--json", "as_json", is_flag=True)
def power_command(as_json: bool, **given: Any) -> None:
    """Power, detectable difference and sample size, when the outcome is misclassified."""
    form = PowerForm(PowerForm.USUAL | {name: value for name, value in given.items() if value})
    if not form.is_valid():
        raise Refusal(form.faults)
    answer = form.answer()
    if as_json:
        click.echo(json.dumps(answer, indent=1))
        return
    for words, name in (("increase", "detectable_difference"), ("decrease", "detectable_decrease")):
        found = answer[name]
        said = (
            f"{abs(100 * found):.3f} points"
            if found
            else f"cannot be estimated: {answer['reason']}"
        )
        click.echo(f"Detectable {words}: {said}.")
    if answer["calculated_power"] is not None:
        click.echo(
            f"Power for {'that increase' if answer['p2'] is None else 'these proportions'}: "
            f"{answer['calculated_power']:.1%}, and {answer['simulated_power']:.1%} in 10,000 "
            "simulated trials."
        )
    if answer["p2"] is not None:
        sizes = answer["sample_size"]
        needed = f"{sizes[0]:,} and {sizes[1]:,}" if sizes else "no size reaches that power"
        click.echo(f"Patients needed: {needed}.")
