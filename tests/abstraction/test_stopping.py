"""The stop rules against trying every answer to every unread passage."""

from datetime import date, timedelta
from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from abstraction.stopping import Passage, Rule

DAYS = [date(2021, 1, 1) + timedelta(n) for n in range(4)]
WINDOWS = st.tuples(st.sampled_from(DAYS[:2]), st.sampled_from(DAYS[2:]))
RULES = st.builds(
    Rule,
    st.sampled_from(["first", "last", "any"]),
    st.booleans(),
    WINDOWS,
    st.none() | WINDOWS,
    st.booleans(),
    st.booleans(),
)


def answers_to(rule, note):
    windows = {"yes": rule.hits, "gap": rule.has_gaps and rule.hits, "exclude": rule.exclusions}
    return [("no", None)] + [
        (answer, day)
        for answer, window in windows.items()
        for day in DAYS
        if window
        and window[0] <= day <= window[1]
        and (day <= note if rule.is_dated else day == note)
    ]


def result(rule, answers):
    hits, gaps, exclusions = (
        [d for a, d in answers if a == kind] for kind in ("yes", "gap", "exclude")
    )
    if rule.stop == "last" and hits and gaps and max(gaps) > max(hits):
        hits = []
    if exclusions and (rule.exclusion_wins or not hits):
        return "exclude", None
    return (
        hits and ("yes", {"first": min(hits), "last": max(hits), "any": None}[rule.stop])
    ) or None


@settings(max_examples=600)
@given(
    RULES,
    st.lists(st.sampled_from(DAYS), max_size=3),
    st.lists(st.sampled_from(DAYS), max_size=3),
    st.data(),
)
def test_a_patient_closes_exactly_when_no_answers_could_change_the_result(rule, read, unread, data):
    known = [data.draw(st.sampled_from(answers_to(rule, note))) for note in read]
    passages = [Passage(n, note, n, *known[n]) for n, note in enumerate(read)]
    passages += [Passage(9 + n, note, 9 + n, "") for n, note in enumerate(unread)]
    found = rule.standing(passages)
    ends = {
        result(rule, [*known, *more]) for more in product(*(answers_to(rule, n) for n in unread))
    }
    assert (len(ends) == 1) == (not found.unread)
    event = found.event if found.event and found.event.answer != "gap" else None
    dated = event and event.answer == "yes" and rule.stop != "any"
    assert result(rule, known) == (event and (event.answer, event.day if dated else None))
