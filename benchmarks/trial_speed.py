#!/usr/bin/env python3
"""Time commands, pages and the API on trials from make_trial.py, beside the peers, in one run."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import trial_commands as commands
import trial_pages as pages
from drill import Product
from trial_commands import Figures

PEERS = Path(__file__).parent / "peers"


def serve(product: Product) -> None:
    product.start("serve")
    time.sleep(6)  # lets the worker finish starting


def time_chartsift(product: Product, trial: Path, model: str | None) -> Figures:
    """Commands run with the server stopped, or its worker would take their jobs."""
    figures, review = commands.time_opening(product, trial), pages.review_of(product, trial)
    tokens = [pages.add_user(product, f"reader{n}", "abstractor")[0] for n in (1, 2)]
    serve(product)
    figures["API: verdict, ms"] = pages.time_verdicts(review, tokens[0])
    product.kill("serve")
    figures |= commands.time_new_version(product, trial)
    serve(product)
    pages.read_most(review, tokens)
    figures["API: verdict, late in the review, ms"] = pages.time_verdicts(review, tokens[0])
    product.kill("serve")
    figures |= commands.time_exports(product)
    figures |= commands.time_linear(product, trial)
    figures |= commands.time_validation(product, trial)
    figures |= commands.time_other_outcomes(product, trial)
    serve(product)
    pages.read_the_measure(review, tokens[0])
    commands.read_a_sample(product, trial, "measure", "audit")
    figures |= pages.time_pages(product)
    product.kill("serve")
    figures |= commands.time_transformer(product, trial, model) if model else {}
    return figures | commands.time_closing(product, trial)


def peer(python: str, script: str, trial: Path) -> Any:
    done = subprocess.run([python, PEERS / script, trial], check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout.splitlines()[-1])


def compare(args: argparse.Namespace, trial: Path, ours: Figures) -> Figures:
    found = {}
    if args.medspacy:
        theirs = peer(args.medspacy, "medspacy_speed.py", trial)["words_per_second"]
        found["medspaCy: words per second"] = theirs
        found["times medspaCy"] = ours["words per second"] / theirs
    if args.label_studio:
        theirs = peer(args.label_studio, "label_studio_speed.py", trial)
        verdict, export = theirs["verdict_ms"]["p50"], theirs["export_seconds"]
        found["Label Studio: verdict, ms"], found["Label Studio: export, s"] = verdict, export
        found["times Label Studio, verdict"] = verdict / ours["API: verdict, ms"]
        found["times Label Studio, export"] = export / ours["command: export outcomes, s"]
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=Path, nargs="+", help="the peers run on the first")
    parser.add_argument("--medspacy", metavar="PYTHON", help="a Python with medspacy==1.3.1")
    parser.add_argument("--label-studio", metavar="PYTHON", help="one with label-studio==1.23.2")
    parser.add_argument("--transformer", metavar="MODEL", help="also fine-tune and run this one")
    args = parser.parse_args()
    columns = []
    for trial in args.trials:
        with (
            tempfile.TemporaryDirectory() as home,
            closing(Product(f"{sys.executable} -m chartsift", Path(home))) as product,
        ):
            columns.append(time_chartsift(product, trial.resolve(), args.transformer))
    print(f"{'':48}", *(f"{trial.name:>12}" for trial in args.trials), "  last / first")
    for name, first in columns[0].items():
        cells = (f"{column[name]:12,.2f}" for column in columns)
        print(f"{name:48}", *cells, f"{columns[-1][name] / first:8.2f}", flush=True)
    for name, value in compare(args, args.trials[0], columns[0]).items():
        print(f"{name:48} {value:12,.2f}")
