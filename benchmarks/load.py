#!/usr/bin/env python3
"""Time reviewing while a job runs, and screening on one worker and on two.

With DATABASE_URL (an empty database) and REDIS_URL: 50 abstractors during a screening, then the
workers. Without: 10 abstractors during an import.
"""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from drill import Product
from trial_commands import Figures, import_labels, time_opening
from trial_pages import Reader, add_user, review_of
from trial_speed import serve

COMMAND = f"{sys.executable} -m chartsift"
SECONDS_APART = 2


def review_during(product: Product, trial: Path, readers: int, *job: object) -> Figures:
    """A reply that is not 200 ends the run."""
    review, rng = review_of(product, trial), random.Random(0)
    tokens = [add_user(product, f"reader{n}", "abstractor")[0] for n in range(readers)]
    serve(product)
    team = [Reader(review, token) for token in tokens]
    with ThreadPoolExecutor(readers + 1) as pool:
        running, started = pool.submit(product.run, *job), time.monotonic()

        def read(reader: Reader) -> None:
            due = started + rng.uniform(0, SECONDS_APART)
            while not running.done():
                time.sleep(max(0, due - time.monotonic()))
                next(reader)
                due += rng.uniform(0.5, 1.5) * SECONDS_APART

        list(pool.map(read, team))
        running.result()
    product.kill("serve")
    cuts = statistics.quantiles(review.latencies, n=100, method="inclusive")
    return {
        "abstractors": readers,
        "job, s": time.monotonic() - started,
        "verdicts": len(review.latencies),
        **{f"p{n}, ms": cuts[n - 1] * 1000 for n in (50, 95, 99)},
        "slowest, ms": max(review.latencies) * 1000,
    }


def apply(product: Product, trial: Path, slug: str, *terms: str) -> None:
    """The trial's study file, under that slug and with more terms."""
    text = (trial / "study.toml").read_text().replace('slug = "trial"', f'slug = "{slug}"')
    more = "".join(f'"{term}", ' for term in terms)
    (file := product.home / "changed.toml").write_text(
        text.replace("\nterms = [", f"\nterms = [{more}")
    )
    product.run("study", "apply", file)


def screening_seconds(product: Product, trial: Path, workers: int) -> float:
    """Each worker has one core, as it would on a machine of its own."""
    apply(product, trial, "trial", f"round {workers}")
    with ExitStack() as stack:
        for _ in range(workers):
            worker = stack.enter_context(closing(Product(COMMAND, product.home)))
            worker.env["CHARTSIFT_CORES"] = "1"
            worker.start("worker")
        time.sleep(6)
        product.seconds.clear()
        product.run("screen", "trial", "--scorer", "rules")
    return product.seconds["screen"]


def on_postgresql(product: Product, trial: Path) -> Figures:
    product.start("worker")
    opening = time_opening(product, trial)["import, screen and open, s"]
    import_labels(product, trial, notes=4000)
    product.run("train", "trial")
    figures = review_during(product, trial, 50, "screen", "trial")
    figures["import, screen and open, s"] = opening
    product.kill("worker")
    one, two = (screening_seconds(product, trial, workers) for workers in (1, 2))
    return figures | {"one worker, s": one, "two workers, s": two, "two against one": one / two}


def on_sqlite(product: Product, trial: Path) -> Figures:
    time_opening(product, trial)
    apply(product, trial, "other")
    return review_during(product, trial, 10, "import", "notes", "other", trial / "notes.csv")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", type=Path)
    trial = parser.parse_args().trial.resolve()
    with tempfile.TemporaryDirectory() as home, closing(Product(COMMAND, Path(home))) as product:
        found = (on_postgresql if os.environ.get("DATABASE_URL") else on_sqlite)(product, trial)
    print(json.dumps({name: round(value, 2) for name, value in found.items()}, indent=1))
