import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from screening.text.novelty import compare, proportions

seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)
WORDS = ["No", "no", "fever", "cough.", "left", "leg", "5", "2.", "mg.", "Plan:", "-", "the", "a"]
prose = st.lists(st.sampled_from([*WORDS, "\n", "\n\n", "\r\n"]), max_size=25).map(" ".join)


def marked(text, *earlier):
    return [text[a:b] for sentence in compare(text, earlier) for a, b in sentence.new_words]


def test_a_copy_points_to_the_earliest_note_that_holds_it():
    text = "Walks daily.\nLungs are clear. Started on warfarin."
    earlier = ["Feels well.", "Lungs are clear.", "Lungs are clear. Walks daily."]
    assert [(text[s.start : s.end], s.is_new, s.source) for s in compare(text, earlier)] == [
        ("Walks daily.", False, 2),
        ("Lungs are clear.", False, 1),
        ("Started on warfarin.", True, None),
    ]


@pytest.mark.parametrize(
    ("before", "after", "changes"),
    [
        ("Sodium was 135 this morning.", "Sodium was 140 this morning.", ["140"]),
        ("Takes .5 mg at night.", "Takes 5 mg at night.", ["5"]),
        ("Takes two tablets daily.", "Takes three tablets daily.", ["three"]),
        ("Reports no chest pain.", "Reports chest pain.", ["Reports chest"]),
        ("No chest pain.", "Chest pain.", ["Chest"]),
        ("She does smoke.", "She doesn't smoke.", ["doesn't"]),
        ("No, pain is worse.", "No pain is worse.", ["No"]),
        ("Pain in the left knee.", "Pain in the right knee.", ["right"]),
        ("Troponin < 0.01 today.", "Troponin > 0.01 today.", [">"]),
        ("Base excess 2 today.", "Base excess -2 today.", ["-"]),
        ("Tumor is ER+ on biopsy.", "Tumor is ER- on biopsy.", ["-"]),
        ("Lobar pneumonia.", "? Lobar pneumonia.", ["?"]),
        ("Lobar pneumonia.", "Possible lobar pneumonia.", ["Possible"]),
        ("Screen for hepatitis today.", "Screen for hepatitis A today.", ["A"]),
        ("Head position test.", "Head positive test.", ["positive"]),
        ("[ ] Full code", "[x] Full code", ["x"]),
        ("Mother has asthma.", "Has asthma.", ["asthma"]),
        ("Lungs are clear.", "Wants to go home.", ["Wants to go home."]),
        ("Meds:\r\n- Aspirin\r\n- Statin", "Meds:\r\n- Aspirin\r\n- Insulin", ["Insulin"]),
        ("Gout. 2. Mild asthma. 3. Anemia.", "Gout. 3. Mild asthma. 3. Anemia.", ["3"]),
    ],
)
def test_only_what_changed_is_marked(before, after, changes):
    assert marked(after, before) == changes


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("The patient has a cough.", "PATIENT   HAD COUGH"),
        ("Denies headaches.", "Denied headache."),
        ("She takes 5mg, daily.", "She took 5 mg daily."),
        ("She doesn’t smoke.", "She did not smoke."),
        (
            "Seen with Dr. Lee about her Crohn disease.",
            "Seen with Dr.\nLee about her\nCrohn disease.",
        ),
        ("Seen today by\r\nher own\r\nCardiology team.", "Seen today by her own Cardiology team."),
    ],
)
def test_wrapping_case_stop_words_plural_and_tense_are_not_new(before, after):
    assert marked(after, before) == marked(before, after) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Sodium 135 today. Sodium 140 before. Systolic 140 today.", "Sodium 140 today."),
        ("No chest pain today. Chest pain on Monday.", "Chest pain today."),
        ("Patient wants comfort care. Family wants full code.", "Patient wants full code."),
    ],
)
def test_bigrams_from_different_sentences_do_not_make_a_copy(before, after):
    assert marked(after, before)


def test_an_item_that_moves_out_of_a_negated_list_is_new():
    before = "Denies:\n- fever\n- cough\nReports:\n- nausea"
    assert marked("Denies:\n- fever\nReports:\n- nausea\n- cough", before) == ["- cough"]


def test_an_edit_is_shown_against_the_latest_version():
    assert marked(
        "Pulse 70 and weight 81.", "Pulse 60 and weight 81.", "Pulse 70 and weight 80."
    ) == ["81"]


def test_a_note_is_compared_only_with_those_in_the_window():
    notes = ["Feels well.", "Walks daily.", "Feels well. Walks daily.", ""]
    assert list(proportions(notes, 1)) == [1, 1, 0.5, 0]
    assert list(proportions(notes, 2)) == [1, 1, 0, 0]


@pytest.mark.parametrize(
    "unit", ["x", "pain {} ", ".", ". ", "😀", "\r\n", "a ", "1. ", "K {}\n", " "]
)
def test_odd_text_of_any_length_is_quick(unit):
    text = "".join(unit.format(n) for n in range(10_000))
    start = time.process_time()
    compare(f"No {text.replace('1', '1.1')}?", [text])
    assert time.process_time() - start < 2


@seeded
@given(prose | st.text(), st.lists(prose | st.text(), max_size=3))
def test_spans_are_in_order_and_inside_their_sentences(text, earlier):
    last = 0
    for sentence in compare(text, earlier):
        assert last <= sentence.start < sentence.end <= len(text)
        assert sentence.is_new == (sentence.source is None) == bool(sentence.new_words)
        assert all(sentence.start <= a < b <= sentence.end for a, b in sentence.new_words)
        last = sentence.end


@seeded
@given(st.lists(prose, max_size=5), st.integers(0, 3))
def test_proportions_agree_with_the_sentences(notes, previous):
    for n, share in enumerate(proportions(notes, previous)):
        sentences = compare(notes[n], notes[max(0, n - previous) : n])
        assert share == sum(each.is_new for each in sentences) / max(len(sentences), 1)


@seeded
@given(st.lists(st.sampled_from([w for w in WORDS if w != "Plan:"]), max_size=20), st.randoms())
def test_no_change_of_white_space_or_case_is_new(words, random):
    def laid_out():
        gaps = [" ", "   ", "\n", "\r\n", "\n\n"]
        return "".join(random.choice([w, w.upper()]) + random.choice(gaps) for w in words)

    assert marked(laid_out(), laid_out()) == []


@seeded
@given(
    st.lists(st.sampled_from(["no", "left", "right", "5", "6", "<", "pain"]), min_size=2), st.data()
)
def test_adding_or_dropping_one_word_is_always_new(words, data):
    n = data.draw(st.integers(0, len(words) - 1))
    longer, shorter = " ".join(words), " ".join(words[:n] + words[n + 1 :])
    assert marked(longer, shorter) and marked(shorter, longer)
