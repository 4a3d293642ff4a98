#!/usr/bin/env python3
"""Writes a synthetic roster, notes, codes and labels for study.toml into a folder."""

import csv
import random
import sys
from datetime import date, timedelta
from pathlib import Path

EPISODE = "HISTORY:\nCough at night, with wheezing.\n\nPLAN:\nFluids and rest."
ROUTINE = [
    "Routine visit. No cough or wheeze.",
    "Ankle sprain.",
    "Cough for two days. Lungs clear.",
]
SUSPECTED = ["4373", "74781", "430", "431"]


def chart(rng: random.Random, first: date) -> tuple[list, list, date | None, bool | None]:
    """Notes, codes, the onset of asthma, and whether a suspected aneurysm is real."""

    def later(most: int = 900) -> date:
        return first + timedelta(rng.randint(1, most))

    notes, codes = [(later(), rng.choice(ROUTINE)) for _ in range(rng.randint(1, 3))], []
    onset, is_real, lot = None, None, rng.random()
    if lot < 0.1:
        onset = later(400) + timedelta(30)
        notes += [(first, f"{EPISODE}\nHas eczema. IgE {rng.randint(250, 900)}."), (onset, EPISODE)]
        notes.append((onset + timedelta(rng.choice([0, 0, 90])), "Better with albuterol."))
        if rng.random() < 0.4:
            codes.append((onset + timedelta(rng.randint(0, 300)), "ICD-9-CM", "493.90"))
    elif lot < 0.13:
        notes.append((onset := later(), "DIAGNOSIS:\nAsthma."))
    elif lot < 0.18:
        notes += [(first, EPISODE), (later(20), EPISODE)]
    elif lot < 0.4:
        is_real = rng.random() < 0.45
        codes += [(later(), "ICD-9-CM", rng.choice(SUSPECTED)) for _ in range(1 + is_real)]
        notes.append((later(), "Referred for a cerebral aneurysm."))
        findings = {"A saccular aneurysm of the brain.": 0.8, "Clipping went well.": 0.5}
        for text, chance in findings.items():
            if rng.random() < (chance if is_real else 0.08):
                notes.append((later(), text))
        if rng.random() < (0.1 if is_real else 0.6):
            notes.append((later(), "It is an infundibulum. No cerebral aneurysm."))
    elif lot < 0.43:
        codes.append((later(), "ICD-9-PCS", "43.11"))  # starts like 431, but is a procedure
    elif lot > 0.9:
        notes, codes = [], [(later(), "ICD-9-CM", "401.9")]
    return notes, codes, onset, is_real


def make(folder: Path, patients: int = 600) -> None:
    rng = random.Random(1)
    tables = {
        "roster": [["patient_id", "age", "sex", "race", "screened_at_source"]],
        "notes": [["patient_id", "note_date", "text"]],
        "codes": [["patient_id", "code_date", "system", "code"]],
        "asthma-labels": [["patient_id", "label", "onset_date"]],
        "aneurysm-labels": [["patient_id", "label"]],
    }
    for number in range(patients):
        name = f"S{number:05}"
        notes, codes, onset, is_real = chart(rng, date(2015, 1, 1) + timedelta(rng.randint(0, 700)))
        age = rng.randint(45 if is_real else 20, 80)
        tables["roster"].append([name, age, rng.choice("FM"), rng.choice("aab"), number % 2])
        tables["notes"] += [[name, *note] for note in notes]
        tables["codes"] += [[name, *code] for code in codes]
        if number < patients / 3:
            tables["asthma-labels"].append([name, int(bool(onset)), onset])
        if is_real is not None and number < patients * 0.7:
            tables["aneurysm-labels"].append([name, int(is_real)])
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)


if __name__ == "__main__":
    make(Path(sys.argv[1]))
