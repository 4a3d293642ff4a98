import textwrap
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from screening.text.passages import LONGEST, cut


def passages(text):
    return [text[start:end] for start, end in cut(text)]


@pytest.mark.parametrize("gap", ["\n\n", "\r\n\r\n", "\r\r", "  \n \t \n\n  ", "\n\xa0\n"])
def test_a_blank_line_ends_a_passage(gap):
    assert passages(f"\n One.{gap}Two.\n") == ["One.", "Two."]


@pytest.mark.parametrize("wrap", ["\n", "\r\n", "\r", "\r\r\n"])
def test_a_line_wrap_does_not(wrap):
    assert passages(f"One{wrap}two.") == [f"One{wrap}two."]


@pytest.mark.parametrize("heading", ["Plan:", "GOALS OF CARE", "EXAM\n\nHeart:"])
def test_a_bare_heading_joins_what_follows(heading):
    assert passages(f"Well.\n\n{heading}\n\nTalked.") == ["Well.", f"{heading}\n\nTalked."]


def test_a_heading_with_its_own_text_or_nothing_after_it_stands_alone():
    assert passages("ALLERGIES: NONE\n\nWell.\n\nPLAN:") == ["ALLERGIES: NONE", "Well.", "PLAN:"]


def test_long_text_is_cut_at_sentence_ends_and_not_after_a_title():
    sentence = "She saw Dr. Lane at 9 a.m. about 2.5 mg of it, and J. Lane agreed."
    pieces = passages(textwrap.fill(" ".join([sentence] * 70), 78))
    assert len(pieces) > 4
    assert all(piece.startswith("She") and piece.endswith("agreed.") for piece in pieces)


def test_a_note_with_no_blank_lines_is_cut_before_its_headings():
    sections = [f"{name}: " + "All is well here. " * 35 for name in ("HISTORY", "EXAM", "PLAN")]
    assert passages("\n".join(sections)) == [section.strip() for section in sections]


PIECES = [
    "word",
    "A",
    ". ",
    ":",
    " ",
    "\n",
    "\r",
    "\n\n",
    "\x1c",
    "😀",
    "x" * 700,
    " " * 600,
    "Ab. " * 90,
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.text())
def test_every_visible_character_is_in_one_passage_of_readable_size(text):
    spans, pieces = cut(text), passages(text)
    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(piece == piece.strip() and 0 < len(piece) <= LONGEST for piece in pieces)
    assert all(one[1] <= two[0] for one, two in pairwise(spans))
