"""An outcome's labels and training samples, as passages to learn from."""

import random
from collections import defaultdict

from screening.learning.evaluation import Example
from screening.text.passages import cut
from screening.text.spans import overlap
from screening.texts import with_text
from screening.training import training_labels
from studies.batches import batched
from studies.models import Note, Outcome

MOST_NEGATIVES = 100_000


def examples_of(outcome: Outcome) -> list[Example]:
    """A note labelled 0 gives each of its passages. One labelled 1 is one example, whole."""
    by_note = defaultdict(list)
    for note, *label in training_labels(outcome):
        by_note[note].append(label)
    found: dict[Example, None] = {}  # a patient's copies count once
    for ids in batched(sorted(by_note)):
        for note, patient, text in with_text(Note.objects.filter(id__in=ids), "id", "patient"):
            marked = [(start, end) for start, end, value in by_note[note] if value and end]
            for start, end, value in by_note[note]:
                if end:
                    spans = [(start, end)]
                elif value:
                    spans = [] if marked else [(0, len(text))]
                else:
                    spans = [s for s in cut(text) if not any(overlap(s, m) for m in marked)]
                found.update(
                    (Example(text[a:b], bool(value), patient), None)
                    for a, b in spans
                    if text[a:b].strip()
                )
    negatives = [each for each in found if not each.label]
    kept = random.Random(outcome.seed).sample(negatives, min(len(negatives), MOST_NEGATIVES))
    return [each for each in found if each.label] + kept
