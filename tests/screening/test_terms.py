import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from screening.scorers import Rules
from screening.text.passages import cut
from screening.text.terms import BadTerm, Matcher, fold


def found(text, *terms):
    return [text[start:end] for start, end in Matcher(terms).find(text)]


@pytest.mark.parametrize(
    ("term", "text", "matches"),
    [
        ("DVT", "dvt, DVT; DVTs or ADVT", ["dvt", "DVT"]),
        ("family meeting", "A Family \r\n  meeting.", ["Family \r\n  meeting"]),
        ("family meeting", "family\n\nmeeting; familymeeting", []),
        ("goals of care", "goals-of-care", ["goals-of-care"]),
        ("follow-up", "follow up, follow-\nup", ["follow up", "follow-\nup"]),
        ('"goals of care"', "goals-of-care, goals  of care", ["goals  of care"]),
        ('"(R) AND left*"', "(r) and left* side", ["(r) and left*"]),
        ("patient's wish", "the patient’s wish", ["patient’s wish"]),
        ("CPR", "She does not want CPR", ["CPR"]),
        ("café", "CAFÉ cafés", ["CAFÉ"]),
        ("hospice", "İ😀 __hospice__ éhospice", ["hospice"]),
        ("HER2+", "her2+ her2-", ["her2+"]),
    ],
)
def test_terms_match_in_any_case_across_wraps_and_at_word_boundaries(term, text, matches):
    assert found(text, term) == matches


@pytest.mark.parametrize(
    "term", ["(a OR b) AND c", "palliat*", "code status, DNR", '"open quote', '" "']
)
def test_query_syntax_is_refused_rather_than_matching_nothing(term):
    with pytest.raises(BadTerm):
        Matcher([term])


def test_a_phrase_that_a_cut_divides_flags_both_sides():
    text = "word " * 120 + "family meeting " + "word " * 119
    spans = cut(text)
    assert text[: spans[0][1]].endswith("family")
    assert Rules(["family meeting"]).score(text, spans) == [1, 1]


@given(st.text())
def test_folding_keeps_every_offset(text):
    assert len(fold(text)) == len(text)


@given(st.lists(st.sampled_from(["ab", "AB", "c", " ", "\n", "\n\n", ".", "-"])).map("".join))
def test_rules_flag_what_a_plain_search_of_each_passage_would(text):
    plain = re.compile(r"\bab(?=[\s-]) *-? *\n? *c\b|\babab\b", re.IGNORECASE)
    spans = cut(text)
    expected = [float(bool(plain.search(text[start:end]))) for start, end in spans]
    assert Rules(["ab c", "abab"]).score(text, spans) == expected
