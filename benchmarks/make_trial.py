#!/usr/bin/env python3
"""Write a synthetic trial whose right answers are known.

The default size follows Lee et al. 2023: 2,512 patients, about 44,000 notes and
2.6 million paragraphs, of which about 22,000 mention a screening term. Filler
comes from public sample notes; the planted sentences are model-written. Each
planted sentence carries a phone extension, by which key.json knows its truth.
"""

import argparse
import csv
import gzip
import json
import random
import re
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

WINDOW_DAYS = 30
COPIED_SHARE = 0.55  # of a note, from the one before (the new-information paper)
EDITED_SHARE = 0.2  # of copied mentions; an assumption
ARMS = {"ARM_USUAL_CARE": 0.304, "ARM_PROMPTED": 0.345}  # share with a flagged event
MASKED_TERM = "Jumpstart"
TERMS = ["goals of care", "family meeting", "code status", "comfort measures", "hospice"]
EVENTS = [
    "We reviewed goals of care with her daughter, and time at home matters most to her",
    "At the family meeting he said he would not accept life in a nursing facility",
    "After we talked through what she hopes for, she chose comfort measures",
    "He does not want more dialysis, values being alert, and asked about hospice",
]
LOOKALIKES = [
    "The code status on file is full code",
    "Will address goals of care once the delirium clears",
    "A family meeting is being scheduled by social work",
    "Her late husband was cared for by hospice",
]
UNFLAGGED_EVENT = "She told us that she would trade time for being awake with her children."
STUDY = f"""\
slug = "trial"
name = "Synthetic goals-of-care trial"
data_through = 2021-06-30
mask_terms = ["{MASKED_TERM}"]

[[outcomes]]
key = "goc"
name = "Goals-of-care discussion"
stop = "first"
window = [0, {WINDOW_DAYS}]
double_review = 0
codebook = "Yes if the passage records a talk about the overall aims of care."
terms = {json.dumps(TERMS)}
"""


@dataclass(frozen=True)
class Mention:
    """A planted sentence that the screening terms find."""

    wording: str
    extension: int
    is_event: bool

    @property
    def text(self) -> str:
        return f"{self.wording} (contact ext {self.extension})."


def load_filler(samples: Path) -> list[str]:
    """Ordinary clinical sentences with no heading and nothing near a screening term."""
    reserved = re.compile(r"goal|meeting|code|comfort|hospice|jumpstart|:", re.IGNORECASE)
    with gzip.open(samples, "rt", encoding="utf-8") as lines:
        text = " ".join(" ".join(json.loads(line)["text"].split()) for line in lines)
    sentences = dict.fromkeys(re.split(r"(?<=[a-z]\.) (?=[A-Z])", text))
    return [s for s in sentences if 5 <= s.count(" ") <= 18 and not reserved.search(s)]


class ChartWriter:
    """Draws the notes of one patient at a time from a seeded generator."""

    def __init__(self, rng: random.Random, paragraphs: int, samples: Path) -> None:
        self.rng = rng
        self.paragraphs = paragraphs
        self.filler = load_filler(samples)
        self.last_extension = 1_000_000

    def count(self, mean: float) -> int:
        """A skewed count of at least one."""
        return 1 + int(self.rng.expovariate(1 / (mean - 0.5)))

    def extension(self) -> int:
        self.last_extension += 1
        return self.last_extension

    def mentions(self, has_event: bool, prompted: bool) -> list[Mention]:
        """A patient's mentions in time order, copies included."""
        rng = self.rng
        if not has_event and rng.random() < 0.327:
            return []
        total = self.count(21.5 if has_event else 4.05)
        first_event = min(total, self.count(2.0)) - 1 if has_event else total
        found: list[Mention] = []
        for position in range(total):
            if found and position != first_event and rng.random() < COPIED_SHARE:
                copy = rng.choice(found[-3:])
                edited = rng.random() < EDITED_SHARE
                found.append(replace(copy, extension=self.extension()) if edited else copy)
                continue
            is_event = position == first_event or (position > first_event and rng.random() < 0.5)
            wording = rng.choice(EVENTS if is_event else LOOKALIKES)
            if prompted and rng.random() < 0.1:
                wording += f", per the {MASKED_TERM} guide"
            found.append(Mention(wording, self.extension(), is_event))
        return found

    def body(self, previous: list[str]) -> list[str]:
        """Filler paragraphs, partly copied from the previous note."""
        return [
            previous[i]
            if previous and self.rng.random() < COPIED_SHARE
            else " ".join(self.rng.choices(self.filler, k=2))
            for i in range(self.paragraphs)
        ]

    def chart(self, mentions: list[Mention]) -> tuple[list[tuple[int, str]], list[int]]:
        """Notes as (study day, text), and the study day of each mention."""
        rng = self.rng
        if not mentions and rng.random() < 0.02:
            return [], []
        days = sorted(rng.randint(0, WINDOW_DAYS) for _ in range(self.count(17.6)))
        homes = sorted(rng.randrange(len(days)) for _ in mentions)
        notes: list[tuple[int, str]] = []
        filler: list[str] = []
        for number, day in enumerate(days):
            filler = self.body(filler)
            paragraphs = list(filler)
            planted = [m.text for m, home in zip(mentions, homes, strict=True) if home == number]
            if rng.random() < 0.002:
                planted.append(UNFLAGGED_EVENT)
            for text in planted:
                paragraphs.insert(rng.randint(0, len(paragraphs)), text)
            notes.append((day, "\n\n".join(paragraphs)))
        if rng.random() < 0.05:  # an event one day outside the window, which must not count
            outside = Mention(rng.choice(EVENTS), self.extension(), True)
            notes.append((rng.choice([-1, WINDOW_DAYS + 1]), outside.text))
        return notes, [days[home] for home in homes]


def write_trial(samples: Path, out: Path, patients: int, paragraphs: int, seed: int) -> None:
    rng = random.Random(seed)
    writer = ChartWriter(rng, paragraphs, samples)
    out.mkdir(parents=True, exist_ok=True)
    key = {}
    with (
        (out / "roster.csv").open("w", newline="", encoding="utf-8") as roster_file,
        (out / "notes.csv").open("w", newline="", encoding="utf-8") as notes_file,
    ):
        roster, notes = csv.writer(roster_file), csv.writer(notes_file)
        roster.writerow(["patient_id", "index_date", "arm", "site"])
        notes.writerow(["patient_id", "note_id", "note_date", "note_type", "text"])
        note_number = 0
        for number in rng.sample(range(10**7, 10**9), patients):
            patient_id = f"{number:010d}"
            arm = rng.choice(list(ARMS))
            index_date = date(2020, 4, 23) + timedelta(rng.randrange(338))
            roster.writerow([patient_id, index_date, arm, rng.choice("ABC")])
            mentions = writer.mentions(rng.random() < ARMS[arm], arm == "ARM_PROMPTED")
            chart, days = writer.chart(mentions)
            for day, text in rng.sample(chart, len(chart)):
                note_number += 1
                note_date = index_date + timedelta(day)
                notes.writerow([patient_id, f"N{note_number:08d}", note_date, "Progress", text])
            key[patient_id] = [
                [m.extension, str(index_date + timedelta(day)), m.is_event]
                for m, day in zip(mentions, days, strict=True)
            ]
    (out / "study.toml").write_text(STUDY, encoding="utf-8")
    (out / "key.json").write_text(json.dumps(key), encoding="utf-8")
    flagged = sum(map(len, key.values()))
    print(f"{patients} patients, {note_number} notes, {flagged} passages to flag, in {out}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="gzipped JSON Lines of notes, each with a text")
    parser.add_argument("out", type=Path)
    parser.add_argument("--patients", type=int, default=2512)
    parser.add_argument("--paragraphs", type=int, default=60, help="filler paragraphs per note")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    write_trial(args.samples, args.out, args.patients, args.paragraphs, args.seed)
