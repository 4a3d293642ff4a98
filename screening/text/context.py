"""Whether a mention is negated, historical, hypothetical or about another person.

The method is ConText (Harkema et al., J Biomed Inform 2009): a cue word applies to the mentions
between it and the end of its sentence, or a word that stops it. To that are added forms
("Fever: no"), lists under a cue ("Denies:"), and the section that the mention is in.
"""

from functools import cached_property

from screening.text.cues import DATA, UNLIMITED, Cue, Cues, tokens
from screening.text.folding import fold
from screening.text.passages import plain_line_ends
from screening.text.sections import Sections
from screening.text.sentences import BULLET, Sentences

_NO, _COMPANY = set(DATA["answers"]["no"]), set(DATA["relatives"]["company"])
_UNSEEN = ("seen", "identified", "noted", "present", "reported")
_POSSESSIVES = {"her", "his", "their", "patient", "s"}
_PLURAL_VERBS = {"are", "were", "have", "all", "both"}
_NOW = {"today", "tonight", "yesterday", "overnight", "morning"}
_BY_SECTION = {
    "family history": "other_person",
    "past medical history": "historical",
    "past surgical history": "historical",
}
_MOST_LIST_ITEMS, _FURTHEST_BACK = 30, 12


class NoteText:
    """A note, and what has been worked out about it so far."""

    def __init__(self, text: str, note_type: str = "") -> None:
        self.text, self.note_type = plain_line_ends(text), note_type

    @cached_property
    def folded(self) -> str:
        return fold(self.text)

    @cached_property
    def sections(self) -> Sections:
        return Sections(self.text)

    @cached_property
    def sentences(self) -> Sentences:
        return Sentences(self.text, self.folded)


def context_of(note: NoteText, start: int, end: int, cues: Cues) -> set[str]:
    first, last = note.sentences.around(start, end)
    # The hyphens of "non-tender" and "pain-free" are no dashes.
    left, right = note.folded[first:start], note.folded[end:last]
    before = tokens(left[:-1] if left[-1:] == "-" and left[-2:-1].isalnum() else left)
    after = tokens(right[1:] if right[:1] == "-" and right[1:2].isalnum() else right)
    if BULLET.match(note.text, first) and (not first or note.text[first - 1] == "\n"):
        is_dash = before[:1] == ["-"] or (before and before[0].isdigit())
        before = _lead_of_list(note, first) + before[1 if is_dash else 0 :]
    found = set() if cues.forward_words.isdisjoint(before) else _from_before(before, cues)
    if not cues.backward_words.isdisjoint(after):
        found |= _from_after(after, cues)
    if _form_says_no(after):
        found.add("negated")
    elif (
        after[:2] == ["?", "yes"]
        or after[:1] == [":"]
        or (after == ["present"] and before[-1:] == [","])
    ):
        found.discard("negated")
    if not _NOW.isdisjoint(after[:3]):
        found.discard("historical")
    by_section = _BY_SECTION.get(note.sections.at(start).name)
    if by_section and note.sections.surely_in(start) and _NOW.isdisjoint(before + after):
        found.add(by_section)
    return found


def _lead_of_list(note: NoteText, item: int) -> list[str]:
    """The line that introduces a list, if it ends in a colon."""
    for _ in range(_MOST_LIST_ITEMS):
        line = note.sentences.line_before(item) if item else ""
        if not BULLET.match(line):
            return tokens(fold(line.rpartition(". ")[2]))[:-1] if line.endswith(":") else []
        item = note.text.rfind("\n", max(0, item - 400), item - 1) + 1
    return []


def _is_an_answer(words: list[str]) -> bool:
    """Whether what follows a colon is a bare no, with at most the form's next label after it."""
    if not words or words[0] not in _NO:
        return False
    is_next_label = bool({":", "?"} & set(words[2:5])) and "," not in words[2:5]
    return len(words) == 1 or words[1] in (",", "(", ")", *_UNSEEN) or is_next_label


def _form_says_no(after: list[str]) -> bool:
    for n, word in enumerate(after[:3]):
        if word in (":", "?", "-"):
            answer = after[n + 1 :]
            return _is_an_answer(answer) or (answer[:1] == ["not"] and answer[-1] in _UNSEEN)
        if word in (",", "relief", "control"):
            break
    return False


def _from_before(words: list[str], cues: Cues) -> set[str]:
    found: set[str] = set()
    stopped: set[str] = set()
    depth, label_at = 0, None
    for start, end, cue in reversed(cues.among(words)):
        if end - start == 1 and words[start] in "():":
            if words[start] == ":":
                label_at = label_at if depth else start
            else:  # a cue inside closed brackets stays there
                depth = max(0, depth + (1 if words[start] == ")" else -1))
            continue
        # A label starts afresh, unless the cue is that label: "Denies: ...".
        rest_of_label = [] if label_at is None else words[end:label_at]
        past_a_label = rest_of_label and "following" not in rest_of_label
        is_an_answer = (
            start and words[start - 1] in (":", "?") and label_at is not None and label_at > start
        )
        if not depth and not past_a_label and not is_an_answer and _is_in_force(words, start, cue):
            between = words[end:]
            for context, reach in cue.forwards.items():
                if context not in stopped and (reach == UNLIMITED or _is_near(between, reach)):
                    found.add(context)
        if not depth:
            stopped |= cue.stops
    return found


def _is_in_force(words: list[str], start: int, cue: Cue) -> bool:
    earlier = [word for word in words[max(0, start - 4) : start] if word not in _POSSESSIVES]
    return not (cue.is_relative and earlier and earlier[-1] in _COMPANY)


def _is_near(between: list[str], reach: int) -> bool:
    return len(between) <= reach and "," not in between


def _from_after(words: list[str], cues: Cues) -> set[str]:
    found: set[str] = set()
    stopped: set[str] = set()
    for start, _, cue in cues.among(words[: 2 * _FURTHEST_BACK]):
        between = words[:start]
        if ":" in between or "(" in between or between[-1:] == ["with"]:
            break
        # "Rebound, guarding and masses are absent" covers its whole list.
        is_a_list = not _PLURAL_VERBS.isdisjoint(between[-2:])
        for context, reach in cue.backwards.items():
            reaches = (is_a_list and reach) or _is_near(between, min(reach, _FURTHEST_BACK))
            if reaches and context not in stopped:
                found.add(context)
        stopped |= cue.stops
        stopped.update(cue.forwards)  # a later cue of that kind belongs to what this one opens
    return found
