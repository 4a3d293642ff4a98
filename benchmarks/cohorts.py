#!/usr/bin/env python3
"""Phenotyping and matching through the commands: on PheCAP's and Lalonde's data, and at scale."""

import argparse
import csv
import gzip
import random
import re
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from drill import Product
from file_speed import timed


def load(product, content, rows):
    with (path := product.home / f"{content}.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return timed(product, "import", content, "s", path)[0]


def begin(product, settings=""):
    study = f'slug = "s"\n[[outcomes]]\nkey = "k"\nseed = 1\n[outcomes.phenotype]\n{settings}'
    (product.home / "study.toml").write_text(study)
    product.run("study", "apply", product.home / "study.toml")


def table_in_report(product, heading):
    product.run("report", "s", "--out", path := product.home / "report.html")
    section = path.read_text().split(heading)[1].split("</section>")[0]
    rows = re.findall(r"(?s)<tr>(.*?)</tr>|<dt>(.*?)</dd>", section)
    return "\n".join("  " + " ".join(re.sub("<.*?>", " ", "".join(row)).split()) for row in rows)


def phecap(product, path, times):
    with gzip.open(path, "rt", newline="") as file:
        header, *rows = csv.reader(file)
    begin(product)
    copies = ([f"{n}-{row[0]}", *row[1:]] for n in range(times) for row in rows)
    imported = load(product, "features", [header, *copies])
    load(product, "labels", [header[:2], *([f"0-{row[0]}", row[1]] for row in rows)])
    fitted, megabytes = timed(product, "phenotype", "s", "--method", "lasso")
    tree = timed(product, "phenotype", "s", "--method", "tree")[0]
    exported = timed(product, "export", "s", "phenotypes", "--out", product.home / "out.csv")[0]
    print(
        f"PheCAP, {times * len(rows):,} patients: import {imported:.1f} s, LASSO {fitted:.1f} s "
        f"({megabytes:.0f} MB), tree {tree:.1f} s, export {exported:.1f} s"
    )
    if times == 1:
        print(table_in_report(product, "<h2>Against the labels"))
        print("\n".join(table_in_report(product, "<h2>Adaptive LASSO").splitlines()[:3]))


def matched(product, name, settings, roster, cases):
    rule = 'codes = { it = "x: 1" }\ncriteria = "case: it"\nattested = "clear"\n'
    begin(product, rule + settings)
    imported = load(product, "roster", roster)
    codes = ([patient, "2020-01-01", "x", "1"] for patient in cases)
    load(product, "codes", [["patient_id", "code_date", "system", "code"], *codes])
    found = timed(product, "phenotype", "s", "--method", "criteria")[0]
    seconds, megabytes = timed(product, "match", "s")
    print(
        f"{name}: import {imported:.0f} s, cases {found:.0f} s, "
        f"match {seconds:.0f} s ({megabytes:.0f} MB)"
    )
    print(table_in_report(product, " matched controls</h2>"))


def lalonde(product, path):
    header, *rows = csv.reader(path.read_text().splitlines())
    settings = 'controls = 1\nexact = ["race"]\nnear = { age = 10, educ = 3, married = 1, '
    settings += "nodegree = 1, re74 = 5000, re75 = 5000 }"
    roster = [[*header, "clear"], *([*row, 1] for row in rows)]
    matched(product, "Lalonde", settings, roster, [row[0] for row in rows if row[1] == "1"])
    product.run("export", "s", "matches", "--out", out := product.home / "out.csv")
    print("  controls:", sum(row["is_case"] == "0" for row in csv.DictReader(out.open())))


def a_million(product):
    rng = random.Random(0)
    roster = [["patient_id", "age", "sex", "race", "events", "years", "clear"]]
    for n in range(1_005_000):
        shift = n < 5000
        age, events = rng.gauss(55 + 6 * shift, 15), rng.lognormvariate(3 + shift / 2, 1)
        roster.append(
            [
                f"p{n}",
                round(age),
                rng.choice("FM"),
                rng.choice("aabc"),
                round(events),
                rng.randint(0, 20),
                1,
            ]
        )
    settings = 'exact = ["sex", "race"]\nnear = { age = 5, events = 50, years = 2 }'
    matched(
        product,
        "5,000 cases, a million candidates",
        settings,
        roster,
        [f"p{n}" for n in range(5000)],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("phecap", type=Path, help="its example data, as a gzipped CSV")
    parser.add_argument("lalonde", type=Path)
    args = parser.parse_args()
    for measure in (
        lambda product: phecap(product, args.phecap, 1),
        lambda product: lalonde(product, args.lalonde),
        lambda product: phecap(product, args.phecap, 10),
        a_million,
    ):
        with (
            tempfile.TemporaryDirectory() as home,
            closing(Product(f"{sys.executable} -m chartsift", Path(home))) as product,
        ):
            measure(product)
        sys.stdout.flush()
