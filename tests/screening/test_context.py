"""Model-written sentences, with each mention's contexts inline: {mention|negated}."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from screening.text.context import NoteText
from screening.text.cues import CONTEXTS
from screening.text.rules import RuleSet

MARKED = re.compile(r"\{(.*?)\|(.*?)\}")


def contexts(marked, cues=None):
    """What is found for each mention, and what its mark says."""
    text, rules = MARKED.sub(r"\1", marked), RuleSet([], cues=cues)
    found, expected = [], []
    for mark in MARKED.finditer(marked):
        start = len(MARKED.sub(r"\1", marked[: mark.start()]))
        found.append(rules.context(NoteText(text), start, start + len(mark[1])))
        expected.append(set(mark[2].split()))
    return found, expected


@pytest.mark.parametrize(
    "marked",
    [
        "Denies {fever|negated}, {chills|negated} or {cough|negated}, but has a {rash|}.",
        "No {fever|negated}. {Cough|} persists.",
        "No {fever|negated} and she has a {cough|}.",
        "She doesn't have {pain|negated}.",
        "There is no evidence of acute\r\n{pneumonia|negated} or of an\r\n{effusion|negated}.",
        "{Pneumothorax|negated} is not seen.",
        "{Rebound|negated}, {guarding|negated} and masses are absent.",
        "The {CT|} was negative for {embolism|negated}.",
        "No change in the {nodule|}. {Pneumonia|} cannot be excluded.",
        "No {fracture|negated} to explain the {pain|}.",
        "Abdomen non-{tender|negated}, {distended|}; {pain|negated}-free.",
        "Gram-negative {sepsis|}.",
        "Seen (without family) for {pain|}.",
        "No {fever|negated}\n{Cough|} for two days\nno {rash|negated}\n{nausea|}",
        "- no {fever|negated}\n- {cough|}",
        "Denies:\n- {fever|negated}\n- {chills|negated}\nReports:\n- {cough|}",
        "{Fever|negated}: no\n{Cough|}: yes\n{Rash|negated}? No",
        "{Fever|negated}: no  {Cough|}: yes  {Rash|negated}: denies",
        "{Lungs|}: no {wheezes|negated}",
        "Negative for: {fever|negated}, {rash|negated}",
        "[ ] {Fever|negated}\n[x] {Cough|}",
        "A man with a history of {stroke|historical} presents with {pain|}.",
        "A three-day history of {cough|}.",
        "A 70-year-old {smoker|} had a {stroke|historical} five years ago.",
        "No history of {stroke|negated historical}.",
        "HISTORY OF PRESENT ILLNESS: {Pain|}.\n\nPMH:\n{Asthma|historical}\n\nPlan: treat {pain|}",
        "Return if {fever|hypothetical} develops. Call for any {bleeding|hypothetical}.",
        "Her father had a {stroke|other_person}, and she has {pain|}.",
        "Family history of {cancer|other_person}. {Asthma|other_person} in her mother.",
        "FAMILY HISTORY:\nMother: {cancer|other_person}\nWEIGHT: {obese|}",
        "Her daughter reports a {fall|}. Her son has agreed to {hospice|}.",
        "Got up without assistance and {fell|}. No injuries noted, pt {fell|} at 0300.",
        "No pneumothorax, small left {effusion|}. No growth of the known {aneurysm|}.",
        "No hepatitis B. {Pneumonia|} present. No {C. diff|negated}. No effusion.{Edema|} seen.",
        "{Fall|}: no injury, VS: stable. {Sepsis|} with negative cultures.",
        "{Pneumothorax|negated}: None seen.",
        "FH: none\n\nPatient had a {stroke|}.\nPMH: HTN\nPt arrives today with a {stroke|}.",
        "Wife has been updated on {goals of care|}. s/p {fall|} this morning.",
        "Discussed with daughter - {hospice|} chosen.",
    ],
)
def test_a_mentions_context(marked):
    found, expected = contexts(marked)
    assert found == expected


def test_a_study_can_add_and_switch_off_cues():
    cues = {"negated": ["sin", "... descartada"], "ignore": ["no code"], "stop": ["pero"]}
    found, expected = contexts(
        "Sin {fiebre|negated} pero {tos|}. {Gripe|negated} descartada. No code {talk|}.", cues
    )
    assert found == expected


@given(
    st.lists(
        st.sampled_from(["no ", "x", "\n", "- ", ":", "(", ")", ". ", "if ", "PMH", "\r", "1. "])
    ).map("".join),
    st.data(),
)
def test_any_span_of_any_text_has_a_context(text, data):
    start = data.draw(st.integers(0, len(text)))
    assert RuleSet([]).context(NoteText(text + "y"), start, start + 1) <= set(CONTEXTS)
