"""Timing the commands on a trial from make_trial.py."""

import csv
import json
import random
import re
from itertools import islice
from pathlib import Path

from drill import Product
from file_speed import notes_in, timed

from screening.text.passages import cut

Figures = dict[str, float]
OTHER_OUTCOMES = """
[[outcomes]]
key = "measure"
measure = true
stop = "any"
window = [0, 30]
double_review = 0
terms = ["colectomy"]

[[outcomes]]
key = "cohort"
seed = 1
[outcomes.phenotype]
columns = ["site"]
criteria = "case: all of (hospice, any of (goals, meeting)) in the same note"
related = ["hospice"]
controls = 1
exact = ["site"]
near = { utilisation = 5 }
[outcomes.phenotype.mentions]
hospice = "hospice"
goals = "goals of care"
meeting = "family WITHIN 2 meeting"
status = "code status"
"""


def time_commands(product: Product, commands: dict[str, list[object]]) -> Figures:
    figures = {}
    for name, words in commands.items():
        figures[f"command: {name}, s"], figures[f"command: {name}, MB"] = timed(product, *words)
    return figures


def time_opening(product: Product, trial: Path) -> Figures:
    product.run("study", "apply", trial / "study.toml")
    steps = {
        f"import {content}": ["import", content, "trial", trial / f"{content}.csv"]
        for content in ("roster", "notes")
    }
    figures = time_commands(product, steps | {name: [name, "trial"] for name in ("screen", "open")})
    seconds, megabytes = ([v for k, v in figures.items() if k.endswith(u)] for u in (" s", " MB"))
    words = sum(len(note["text"].split()) for note in notes_in(trial / "notes.csv"))
    return figures | {
        "import, screen and open, s": sum(seconds),
        "import, screen and open, MB": max(megabytes),
        "words per second": words / sum(seconds),
    }


def time_new_version(product: Product, trial: Path) -> Figures:
    """One that has a tenth of the passages read twice, as a team would."""
    settings = (trial / "study.toml").read_text().replace("review = 0", "review = 0.1")
    (file := product.home / "study.toml").write_text(settings)
    product.run("study", "apply", file)
    return time_commands(product, {"open a new version": ["open", "trial"]})


def planted_events(trial: Path) -> set[str]:
    key = json.loads((trial / "key.json").read_text())
    return {str(ext) for found in key.values() for ext, _, is_event in found if is_event}


def import_labels(product: Product, trial: Path, notes: int, key: str = "goc") -> None:
    """Of the first notes: each passage with a planted sentence, and two others."""
    events = planted_events(trial)
    labels, rng = product.home / "labels.csv", random.Random(0)
    with labels.open("w") as out:
        print("note_id,start,end,label", file=out)
        for note in islice(notes_in(trial / "notes.csv"), notes):
            spans = cut(note["text"])
            others = rng.choices(spans, k=2)
            for start, end in spans:
                planted = set(re.findall(r"ext\s+(\d{7})", note["text"][start:end]))
                if planted or (start, end) in others:
                    print(
                        note["note_id"], start, end, int(bool(planted & events)), sep=",", file=out
                    )
    product.run("import", "labels", "trial", labels, "--outcome", key)


def time_linear(product: Product, trial: Path) -> Figures:
    import_labels(product, trial, notes=4000)
    return time_commands(
        product, {f"{name}, linear": [name, "trial"] for name in ("train", "screen")}
    )


def read_a_sample(product: Product, trial: Path, key: str, purpose: str) -> None:
    """Of 160 patients, whose planted events stand in for reading their charts whole."""
    product.run(
        "sample", "trial", "--outcome", key, "--purpose", purpose, "--size", 160, "--seed", 1
    )
    product.run("export", "trial", "samples", "--out", out := product.home / "sampled.csv")
    rows = csv.DictReader(out.open(encoding="utf-8-sig"))
    sampled = {row["patient_id"] for row in rows if row["purpose"] == purpose}
    events, labels = planted_events(trial), product.home / "gold.csv"
    with labels.open("w") as to:
        print("note_id,start,end,label", file=to)
        for note in (
            each for each in notes_in(trial / "notes.csv") if each["patient_id"] in sampled
        ):
            found = [m for m in re.finditer(r"ext\s+(\d{7})", note["text"]) if m[1] in events]
            print(note["note_id"], "", "", int(bool(found)), sep=",", file=to)
            for each in found:
                print(note["note_id"], *each.span(), 1, sep=",", file=to)
    product.run("import", "labels", "trial", labels, "--outcome", key)


def time_validation(product: Product, trial: Path) -> Figures:
    read_a_sample(product, trial, "goc", "validation")
    report = product.home / "report.html"
    commands = {
        "validate": ["validate", "trial"],
        "report": ["report", "trial", "--out", report],
        "power": ["power", "--n1", 1256, "--n2", 1256, "--p1", 0.335],
    }
    figures = time_commands(product, commands)
    assert "ROC" in report.read_text()
    return figures


def time_exports(product: Product) -> Figures:
    tables = ("outcomes", "events", "flags", "verdicts", "hours", "audit")
    files = {name: (name, "csv") for name in tables}
    files |= {f"outcomes as {kind}": ("outcomes", kind) for kind in ("xlsx", "parquet", "dta")}
    commands = {
        f"export {name}": ["export", "trial", table, "--out", product.home / f"out.{kind}"]
        for name, (table, kind) in files.items()
    }
    return time_commands(product, commands)


def add_outcomes(product: Product, outcomes: str) -> None:
    with (file := product.home / "study.toml").open("a") as settings:
        settings.write(outcomes)
    product.run("study", "apply", file)


def time_other_outcomes(product: Product, trial: Path) -> Figures:
    """A quality measure, and a cohort of those with a planted event."""
    add_outcomes(product, OTHER_OUTCOMES)
    events, cases, patients = planted_events(trial), set(), {}
    for note in islice(notes_in(trial / "notes.csv"), 8000):
        patients[note["patient_id"]] = None
        if events & set(re.findall(r"ext\s+(\d{7})", note["text"])):
            cases.add(note["patient_id"])
    rows = (f"{patient},{int(patient in cases)}" for patient in islice(patients, 400))
    (labels := product.home / "cases.csv").write_text("\n".join(["patient_id,label", *rows]))
    measure, cohort = (["trial", "--outcome", key] for key in ("measure", "cohort"))
    product.run("import", "labels", "trial", labels, "--outcome", "cohort")
    commands = {f"{name}, a measure": [name, *measure] for name in ("screen", "open")}
    for method in ("tree", "lasso", "criteria"):
        commands[f"phenotype, {method}"] = ["phenotype", *cohort, "--method", method]
    commands["match"] = ["match", *cohort]
    commands["export matches"] = ["export", "trial", "matches", "--out", product.home / "out.csv"]
    return time_commands(product, commands)


def time_transformer(product: Product, trial: Path, model: str) -> Figures:
    add_outcomes(product, '[[outcomes]]\nkey = "learned"\nseed = 1')
    import_labels(product, trial, notes=1500, key="learned")
    learned = ["trial", "--outcome", "learned"]
    commands = {
        "train, transformer": ["train", *learned, "--scorer", "transformer", "--model", model],
        "screen, transformer with cascade": ["screen", *learned, "--cascade"],
    }
    return time_commands(product, commands)


def time_closing(product: Product, trial: Path) -> Figures:
    backup, patient = product.home / "backup", next(notes_in(trial / "roster.csv"))["patient_id"]
    commands = {
        "verify": ["verify"],
        "lock": ["lock", "trial"],
        "unlock": ["unlock", "trial", "--reason", "timing"],
        "erase a patient": ["erase", "trial", "--patient", patient, "--yes"],
        "backup": ["backup", backup],
    }
    empty = Product("", product.home / "restored")
    return time_commands(product, commands) | time_commands(empty, {"restore": ["restore", backup]})
