"""A trial whose truth is known, scored by an imperfect model."""

import random

from tests.cast import Trial, day


def synthetic_trial(patients, seed=0, **choices):
    """Each passage says whether it is an event. `trial.first` has each patient's first true day."""
    rng, trial = random.Random(seed), Trial(**choices)
    roster = [
        [f"p{n}", day(0), ("control", "nudge")[n % 2], "ab"[n % 5 > 0]] for n in range(patients)
    ]
    trial.load("roster", [["patient_id", "index_date", "arm", "site"], *roster])
    notes, scores, trial.first = [], [], {}
    for n in range(patients):
        rate = rng.choice([0, 0, 0.1, 0.2 + 0.2 * (n % 2)])
        for number in sorted(rng.sample(range(31), rng.randint(2, 6))):
            truths = [rng.random() < rate for _ in range(3)]
            words = [f"{'yes' if true else 'not'} {rng.random():.9f}" for true in truths]
            notes.append((f"p{n}", number, "\n\n".join(words)))
            for k, true in enumerate(truths):
                score = round(rng.betavariate(*((3, 1.5) if true else (1, 2.5))), 4)
                scores.append([f"N{len(notes)}", 17 * k, 17 * k + 15, score])
            if any(truths):
                trial.first.setdefault(f"p{n}", number)
    trial.notes(*notes)
    trial.load("scores", [["note_id", "start", "end", "score"], *scores])
    trial.truth = [
        [note, start, end, int(notes[int(note[1:]) - 1][2][start:end].startswith("yes"))]
        for note, start, end, _ in scores
    ]
    trial.owners = {f"N{n}": note[0] for n, note in enumerate(notes, 1)}
    return trial


def import_truth(trial, sample):
    """Quicker than reading: labels for each of the sample's patients and true passages."""
    drawn = set(sample.members.values_list("patient__external_id", flat=True))
    rows = [[patient, "", "", "", int(patient in trial.first)] for patient in sorted(drawn)]
    rows += [["", *row] for row in trial.truth if row[3] and trial.owners[row[0]] in drawn]
    trial.load("labels", [["patient_id", "note_id", "start", "end", "label"], *rows])
