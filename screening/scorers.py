"""What gives passages their scores. Nothing here needs Django, so other processes can run it."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

from screening.packing import pack_apart, unpack
from screening.text import rules
from screening.text.context import NoteText
from screening.text.passages import cut
from screening.text.spans import Span

CutNote = tuple[NoteText, Sequence[Span]]
TextScores = Callable[[Sequence[str]], list[float]]


class Scorer(Protocol):
    # How often each term has been found so far, if the scorer looks for terms.
    hits: Counter[str]

    def score(self, notes: Sequence[CutNote]) -> list[list[float]]:
        """For each note, a score from 0 to 1 for each of its passages."""


class Rules:
    """1 for a passage in which any term holds, else 0."""

    def __init__(self, rule_set: rules.RuleSet, drop: Sequence[str] = ()) -> None:
        self._rules, self._drop = rule_set, drop
        self.hits: Counter[str] = Counter()

    def score(self, notes: Sequence[CutNote]) -> list[list[float]]:
        return [self._score(*each) for each in notes]

    def _score(self, note: NoteText, spans: Sequence[Span]) -> list[float]:
        scores = [0.0] * len(spans)
        for mention in self._rules.mentions(note, spans, self._drop):
            scores[mention.passage] = 1.0
            self.hits[mention.term] += 1
        return scores


class Learned:
    """Goes by a passage's text alone, so copied text is scored once."""

    def __init__(self, scores: TextScores) -> None:
        self._scores = scores
        self.hits: Counter[str] = Counter()

    def score(self, notes: Sequence[CutNote]) -> list[list[float]]:
        texts = [[note.text[start:end] for start, end in spans] for note, spans in notes]
        distinct = list(dict.fromkeys(chain.from_iterable(texts)))
        scores = dict(zip(distinct, self._scores(distinct), strict=True))
        return [[scores[text] for text in each] for each in texts]


def rules_scorer(
    terms: list[str], concepts: dict[str, list[str]], cues: dict[str, list[str]], drop: list[str]
) -> Scorer:
    return Rules(rules.RuleSet(terms, concepts, cues), drop)


def linear_scorer(content: bytes) -> Scorer:
    from screening.learning.linear import LinearModel  # scikit-learn is slow to load

    return Learned(LinearModel.from_bytes(content).scores)


class Unscored(NamedTuple):
    id: int
    note_type: str
    text: str
    # The note's passages from another run, if one has cut it already.
    packed: bytes | None


class Scored(NamedTuple):
    # Each note's id, and its passages with their scores.
    notes: list[tuple[int, bytes]]
    hits: Counter[str]


def score_batch(scorer: Scorer, notes: Sequence[Unscored]) -> Scored:
    cut_notes = [
        (
            NoteText(note.text, note.note_type),
            [each[:2] for each in unpack(note.packed)] if note.packed else cut(note.text),
        )
        for note in notes
    ]
    scorer.hits = Counter()
    scored = zip(notes, cut_notes, scorer.score(cut_notes), strict=True)
    packed = [(note.id, pack_apart(spans, scores)) for note, (_, spans), scores in scored]
    return Scored(packed, scorer.hits)
