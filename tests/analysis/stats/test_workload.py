import itertools
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abstraction.stopping import Passage, Rule
from analysis.stats.design import Design
from analysis.stats.workload import Passages, expected_reads, screen_sensitivity

pytestmark = pytest.mark.filterwarnings("error")


def passages_of(rows):
    patient, day, label, score = np.array(rows).reshape(-1, 4).T
    return Passages(patient.astype(int), day.astype(int), label.astype(bool), score)


def reads_over_every_shuffle(rows, stop, order):
    counts = []
    for queue in itertools.permutations(rows):
        if order == "earliest_first":
            queue = sorted(queue, key=lambda r: (-r[3] if stop == "any" else 0, r[1], -r[3]))
        confirmed, count = [], 0
        for _, day, label, _ in queue:
            written = date.fromordinal(100 + day)
            if Rule(stop).could_change([Passage(0, yes, 0, "yes") for yes in confirmed], written):
                count += 1
                confirmed += [written] * label
        counts.append(count)
    return np.mean(counts)


@settings(max_examples=200)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 1), st.integers(-1, 1), st.booleans(), st.sampled_from([0.5, 0.9, -1])
        ),
        max_size=7,
    )
)
def test_expected_reads_are_the_mean_over_every_shuffle(rows):
    queues = [[row for row in rows if row[0] == n and row[3] >= 0.5] for n in range(3)]
    for stop, order in itertools.product(["first", "any", "all"], ["earliest_first", "shuffled"]):
        got = expected_reads(passages_of(rows), 0.5, stop, order, patients=3)
        assert got == pytest.approx([reads_over_every_shuffle(q, stop, order) for q in queues])


def test_the_three_sensitivities_ask_for_more_and_more():
    rows = [
        *[(0, 1, True, 0.1), (0, 1, True, 0.9)],  # Found on the right day.
        *[(1, -2, True, -1), (1, 5, True, 0.9)],  # Found late.
        *[(2, 1, True, 0.1), (2, 1, False, 0.9)],  # Flagged for the wrong reason.
        (3, 1, True, 0.1),
        (4, 1, False, 0.9),
    ]
    design = Design(np.zeros(6), np.ones(6))
    got = screen_sensitivity(design, passages_of(rows), 0.5)
    assert [got.nlp_alone.value, got.screened.value, got.first_event.value] == [0.75, 0.5, 0.25]
    assert screen_sensitivity(design, passages_of([]), 0.5).screened.value is None
