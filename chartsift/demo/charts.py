"""Synthetic charts for the demo. Every sentence is model-written, about nobody."""

import csv
import random
import textwrap
from datetime import date, timedelta
from pathlib import Path

FALLS = [
    "She slipped on the wet bathroom tiles last night and landed on her left hip. Her son helped "
    "her up. There was no head strike.",
    "She tripped over the edge of a rug this morning on her way to the kitchen, and has a skin "
    "tear on the right forearm.",
    "A neighbor found her on the floor beside the bed today. She remembers getting up in the "
    "dark and losing her balance.",
    "Yesterday her knee gave way on the porch steps and she fell forward onto both hands. The "
    "wrist is swollen and an X-ray is ordered.",
]
DOUBTFUL = [
    "Her daughter wonders whether she has fallen, since there is a new bruise on the elbow. The "
    "patient does not recall anything.",
]
LOOKALIKES = [
    "She reports no falls since coming home, and uses the walker for all trips outside.",
    "Fall precautions were reviewed, including night lights and clearing the hallway.",
    "Her systolic pressure fell by 18 points on standing, without dizziness.",
    "Her husband fell in the garden last week, so she has had less help at home.",
    "She tripped on the curb but caught the railing and stayed upright.",
    "The original injury was a fall from a step stool, two days before the admission.",
]
_SECTIONS = {
    "INTERVAL HISTORY": [
        "Pain is controlled with acetaminophen alone.",
        "Appetite is slowly coming back.",
        "She sleeps in a recliner most nights.",
        "She walks to the mailbox once a day.",
        "A home aide comes on three mornings a week.",
        "She denies chest pain and shortness of breath.",
        "Constipation has eased since the opioid was stopped.",
        "Her mood is brighter than at the last contact.",
    ],
    "MEDICATIONS": [
        "Lisinopril 10 mg daily.",
        "Calcium with vitamin D twice daily.",
        "Alendronate 70 mg weekly.",
        "Metformin 500 mg with meals.",
        "Levothyroxine 75 mcg each morning.",
        "Senna at bedtime as needed.",
    ],
    "EXAMINATION": [
        "Alert, and oriented to person, place and date.",
        "The incision is dry and without redness.",
        "Lungs are clear on both sides.",
        "There is trace swelling at the ankles.",
        "Gait is slow, with a short stride on the operated side.",
        "She rises from the chair using both arms.",
    ],
    "PLAN": [
        "Continue the strengthening exercises.",
        "Check a basic metabolic panel next week.",
        "Keep the present doses.",
        "Arrange a bone density scan.",
        "Return in three weeks, or sooner if needed.",
        "The family knows how to reach the clinic after hours.",
    ],
}
_AUTHORS = [("Clinic visit", "MD"), ("Home visit", "RN"), ("Therapy", "PT"), ("Phone call", "NP")]


def _note(rng: random.Random, mention: str) -> str:
    paragraphs = []
    for heading, sentences in _SECTIONS.items():
        chosen = rng.sample(sentences, rng.randint(3, 5))
        if mention and heading == "INTERVAL HISTORY":
            chosen = [chosen[0], mention, chosen[1]]
        paragraphs.append(textwrap.fill(f"{heading}: {' '.join(chosen)}", 76))
    return "\n\n".join(paragraphs)


def write_charts(folder: Path, patients: int) -> None:
    rng = random.Random(7)
    with (
        (folder / "roster.csv").open("w", newline="", encoding="utf-8") as roster_file,
        (folder / "notes.csv").open("w", newline="", encoding="utf-8") as notes_file,
    ):
        roster, notes = csv.writer(roster_file), csv.writer(notes_file)
        roster.writerow(["patient_id", "index_date", "arm"])
        notes.writerow(["patient_id", "note_id", "note_date", "note_type", "author_role", "text"])
        for number in range(1, patients + 1):
            patient_id, coached = f"SYN{number:05d}", rng.random() < 0.5
            discharged = date(2024, 1, 8) + timedelta(rng.randrange(300))
            roster.writerow([patient_id, discharged, "coaching" if coached else "usual care"])
            prone = rng.random() < (0.25 if coached else 0.38)
            for n, day in enumerate([*sorted(rng.sample(range(91), rng.randint(8, 22))), 120]):
                [kind] = rng.choices([FALLS, DOUBTFUL, LOOKALIKES, [""]], [22 * prone, 0.3, 16, 62])
                mention = rng.choice(kind)
                if mention and coached and rng.random() < 0.2:
                    mention += " She has the SteadyStep leaflet on home safety."
                written, author = discharged + timedelta(day), rng.choice(_AUTHORS)
                notes.writerow(
                    [patient_id, f"{patient_id}-{n}", written, *author, _note(rng, mention)]
                )
