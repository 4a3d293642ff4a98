import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from screening.scorers import Rules
from screening.text.context import NoteText
from screening.text.folding import fold
from screening.text.passages import cut
from screening.text.query import BadQuery, parse
from screening.text.rules import RuleSet
from tests.cast import Trial, day

CONCEPTS = {"wheeze": ["wheez*", "rhonchi"], "lung": ["@wheeze", "cough"]}


def found(text, term, drop=(), note_type=""):
    mentions = RuleSet([term], CONCEPTS).mentions(NoteText(text, note_type), cut(text), drop)
    return [text[each.start : each.end] for each in mentions]


@pytest.mark.parametrize(
    ("term", "text", "matches"),
    [
        ("DVT", "dvt, DVT; DVTs or ADVT", ["dvt", "DVT", "DVTs"]),
        ("family meeting", "A Family \r\n  meeting.", ["Family \r\n  meeting"]),
        ("family meeting", "family\n\nmeeting; families meetings", ["families meetings"]),
        ("goals of care", "goal-of-care", ["goal-of-care"]),
        ("follow-up", "follow up, follow-\nup, followup", ["follow up", "follow-\nup", "followup"]),
        ("nonverbal", "non-verbal, non verbal", ["non-verbal", "non verbal"]),
        (
            "metastasis OR embolus OR allergy",
            "metastases, emboli, allergies",
            ["metastases", "emboli", "allergies"],
        ),
        (
            "x-ray OR afib OR covid19 OR 5 mg",
            "xray a-fib COVID-19 5mg 15mg",
            ["xray", "a-fib", "COVID-19", "5mg"],
        ),
        ("anticoagulation", "anticoag-\r\nulation", ["anticoag-\r\nulation"]),
        ("DNR/DNI OR c diff", "DNR / DNI, C. diff", ["DNR / DNI", "C. diff"]),
        (
            "Crohn's disease OR Barre",
            "Crohns disease, Crohn disease, Barré",
            ["Crohns disease", "Crohn disease", "Barré"],
        ),
        (
            "FALLS OR UTIs OR viruses OR calf",
            "a fall, UTI, virus, calves",
            ["fall", "UTI", "virus", "calves"],
        ),
        ("/goals of care/", "goals of \r\ncare", ["goals of \r\ncare"]),
        ("nodule section:findings", "FINDINGS:\nLUNGS: Nodule.\nIMPRESSION: nodule", ["Nodule"]),
        (
            "asthma section:plan",
            "HPI: asthma. Plan: Asthma\nMEDS: none\nPlan - ASTHMA",
            ["Asthma", "ASTHMA"],
        ),
        ("EF < 40%", "EF 35-45%. EF of less than 40. EF 55%", ["EF 35-45%", "EF of less than 40"]),
        (
            "IgE > 300",
            "IgE (2019) 20. IgE (ref 0-100) 450. IgE, total 500",
            ["IgE (ref 0-100) 450", "IgE, total 500"],
        ),
        ("AIDS", "hearing aid, aids", ["aids"]),
        ("MI OR type 2", "mist, MIs, type 22, type2", ["MIs", "type2"]),
        ('"goals of care"', "goals-of-care, goal of care, goals  of care", ["goals  of care"]),
        ('"(R) AND left*"', "(r) and left* side", ["(r) and left*"]),
        ("patient's wish", "the patient’s wish", ["patient’s wish"]),
        ("do not resuscitate", "DO NOT RESUSCITATE", ["DO NOT RESUSCITATE"]),
        ("CPR", "She does not want CPR", ["CPR"]),
        ("café OR éclair", "CAFÉ, Éclairs", ["CAFÉ", "Éclairs"]),
        ("hospice", "İ😀 __hospice__ éhospice", ["hospice"]),
        ("HER2+", "her2+ her2-", ["her2+"]),
        ("s/p CABG", "S/P CABG", ["S/P CABG"]),
        ("palliat* care", "Palliative care, unpalliated care", ["Palliative care"]),
        ("(a OR b) AND c", "a c\n\nb\n\nc\n\nc b", ["a", "c", "c", "b"]),
        ("a OR b AND c", "a\n\nb", ["a"]),
        ("fall NOT risk", "fall risk\n\nfalls", ["falls"]),
        ("fall AND NOT (risk OR fear)", "fear of a fall\n\nfalls", ["falls"]),
        (
            "aneurysm WITHIN 4 brain",
            "brain a b c aneurysm\n\naneurysms a b c d brain",
            ["brain", "aneurysm"],
        ),
        (
            "aneurysm within 1 word of (brain OR left mca)",
            "aneurysm, left MCA",
            ["aneurysm", "left MCA"],
        ),
        ("pain NEAR/2 pain", "pain", []),
        ("@lung", "Wheezing, cough", ["Wheezing", "cough"]),
        (r"/stage (iii|iv)\b/", "😀 Stage\nIV, stage ivx", ["Stage\nIV"]),
        ("/(a+)+$/ AND b", "b " + "a" * 900 + "!", []),
        (
            "asthma AND section:plan",
            "HPI: asthma\nA/P: Asthma\n\nASTHMA\n\nMEDS: asthma",
            ["Asthma", "ASTHMA"],
        ),
        (
            "asthma section:pmh",
            "Past Medical History:\n\nwell\n\nAsthma\n\nPlan: asthma",
            ["Asthma"],
        ),
        (
            'asthma NOT section:"family history"',
            "FAMILY HISTORY:\nMOTHER: asthma\nPLAN: Asthma",
            ["Asthma"],
        ),
        (
            "IgE > 300",
            "IgE 340. IgE 30. IgE normal, eos 900. IgE on 1/2/2020 was 1,200",
            ["IgE 340", "IgE on 1/2/2020 was 1,200"],
        ),
        ("FEV1 < 80%", "FEV1 2.1 L (62%). FEV1 was\n85%.", ["FEV1 2.1 L (62%"]),
        ("IgE < 5", "IgE <5. IgE 5", ["IgE <5"]),
    ],
)
def test_what_a_query_matches(term, text, matches):
    assert found(text, term) == matches


def test_a_query_can_be_limited_to_a_type_of_note():
    assert found("asthma", "asthma AND type:discharge", note_type="Discharge summary") == ["asthma"]
    assert found("asthma", "asthma AND type:discharge", note_type="Progress") == []


def test_a_dropped_mention_is_not_there_for_any_part_of_a_query():
    assert found("Fell. No injury.", "fell AND injury", drop=["negated"]) == []
    assert found("Fell. No injury.", "fell NOT injury", drop=["negated"]) == ["Fell"]


@pytest.mark.parametrize(
    ("marked", "complaint"),
    [
        ("a AND ▶(b OR c", "not closed"),
        ("a ▶) b", "never opened"),
        ("a AND▶", "word is missing"),
        ("▶OR b", "word is missing"),
        ('a OR ▶"b', "not closed"),
        ("code ▶status, DNR", "one term on each line"),
        ("▶*itis", "end of a word"),
        ("▶NOT a", "needs a word"),
        ("▶a OR section:plan", "needs a word"),
        ("a ▶WITHIN b", "Give a distance"),
        ("a ▶WITHIN 0 b", "from 1 to"),
        ("DO ▶NOT RESUSCITATE", "write not"),
        ("▶@nothing", "no such concept"),
        ("▶/a(/", "not valid"),
        ("▶/a*/", "everywhere"),
        ("IgE ▶> high", "number must follow"),
        ("hip ▶(left)", "Put AND or OR"),
        ("(" * 21 + "▶" + "(" * 9 + "a", "deep at most"),
    ],
)
def test_a_malformed_query_points_at_its_mistake(marked, complaint):
    with pytest.raises(BadQuery, match=complaint) as error:
        parse(marked.replace("▶", ""))
    assert str(error.value).endswith(marked)


PIECES = [
    "a",
    "bcd",
    " ",
    " ",
    "(",
    ")",
    '"',
    "AND",
    "OR",
    "NOT",
    "*",
    "/",
    "@wheeze",
    "section:",
    ">",
    "3",
    "%",
    "WITHIN ",
    "-",
    "İ",
    "\\",
    "&nbsp;",
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(max_size=12))
def test_any_text_is_a_query_that_runs_or_a_mistake_with_a_place(term):
    try:
        matches = found("a bcd 3%\n\nPLAN: İ a-bcd", term)
    except BadQuery as error:
        assert 0 <= error.position <= len(term)
    else:
        assert all(matches)


TREES = st.recursive(
    st.sampled_from("abc"),
    lambda inner: st.tuples(inner, st.sampled_from(["AND", "OR", "NOT"]), inner),
    max_leaves=8,
)


@given(TREES, st.sets(st.sampled_from("abcx"), min_size=1))
def test_and_or_and_not_mean_what_they_say(tree, words):
    def written(node):
        return (
            node if isinstance(node, str) else f"({written(node[0])} {node[1]} {written(node[2])})"
        )

    def holds(node):
        if isinstance(node, str):
            return node in words
        one, other = holds(node[0]), holds(node[2])
        return {"AND": one and other, "OR": one or other, "NOT": one and not other}[node[1]]

    assert bool(found(" ".join(sorted(words)), written(tree))) == holds(tree)


@given(st.lists(st.sampled_from("abx"), min_size=1, max_size=12), st.integers(1, 4))
def test_within_counts_words(words, distance):
    places = [[n for n, word in enumerate(words) if word == each] for each in "ab"]
    expected = any(abs(a - b) <= distance for a in places[0] for b in places[1])
    assert bool(found(" ".join(words), f"a WITHIN {distance} b")) == expected


def test_a_phrase_that_a_cut_divides_flags_both_sides():
    text = "word " * 120 + "family meeting " + "word " * 119
    spans = cut(text)
    assert text[: spans[0][1]].endswith("family")
    assert Rules(RuleSet(["family meeting"])).score([(NoteText(text), spans)]) == [[1, 1]]


@given(st.text())
def test_folding_keeps_every_offset(text):
    assert len(fold(text)) == len(text)


@given(st.lists(st.sampled_from(["ab", "AB", "c", " ", "\n", "\n\n", ".", "-"])).map("".join))
def test_rules_flag_what_a_plain_search_of_each_passage_would(text):
    plain = re.compile(r"\bab *-? *\n? *c\b|\babab\b", re.IGNORECASE)
    spans = cut(text)
    expected = [float(bool(plain.search(text[start:end]))) for start, end in spans]
    assert Rules(RuleSet(["ab c", "abab"])).score([(NoteText(text), spans)]) == [expected]


@pytest.mark.django_db
def test_dropping_is_the_studys_choice_and_the_mentions_table_shows_everything():
    trial = Trial(terms=["hospice", "hospice care"])
    trial.start(("p", 1, "No hospice care."), ("q", 1, "Chose hospice, yes."))
    assert trial.result("p") == ("incomplete", "unread")
    trial.change(drop=["negated"])
    trial.open()
    trial.member("ann").read_all()
    assert [trial.result(each) for each in "pq"] == [
        ("no_event", "none_flagged"),
        ("event", day(1)),
    ]
    assert [tuple(row.values())[:5] for row in trial.export("mentions")] == [
        ("N1", "3", "10", "hospice", "1"),
        ("N1", "3", "15", "hospice care", "1"),
        ("N2", "6", "13", "hospice", "0"),
    ]


def test_a_chain_of_distances_is_refused_before_it_overflows_the_stack():
    with pytest.raises(BadQuery, match="40 in a row"):
        parse("a NEAR/1 " * 1000 + "a")


def test_a_very_long_word_is_found_without_spelling_out_its_divisions():
    began = time.process_time()
    assert "ab" * 1000 in found("ab" * 1000, "ab" * 1000)
    assert time.process_time() - began < 1
