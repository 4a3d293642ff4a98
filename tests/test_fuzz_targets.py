import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz.mutation import mutated
from fuzz.targets import TARGETS

# A backup opens a transaction of its own.
NAMES = [
    pytest.param(name, marks=pytest.mark.django_db(transaction=name.startswith("backup")))
    for name in TARGETS
]


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_is_accepted_and_its_mutations_find_no_fault(name):
    target = TARGETS[name]
    samples = target.samples()
    assert target.check(samples[0])

    @settings(max_examples=3 if name.startswith("backup") else 10)
    @given(st.sampled_from(samples), st.randoms(use_true_random=True))
    def check(sample, random):
        target.check(mutated(sample, random))

    check()
