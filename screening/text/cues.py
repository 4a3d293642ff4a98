"""The cue lists, with a study's own additions, as a table to look phrases up in."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib.resources import files

from screening.text.folding import fold

CONTEXTS = ("negated", "historical", "hypothetical", "other_person")
KINDS = (*CONTEXTS, "ignore", "stop")
UNLIMITED = 1000

DATA = tomllib.loads(files(__package__).joinpath("cues.toml").read_text(encoding="utf-8"))
# A hyphen inside a word only divides it.
_TOKEN = re.compile(r"[^\W_]+(?:/[^\W_]\b)?|[,:?()\[\]+☐☑☒]|(?<![^\W_])-|-(?![^\W_])")
# As in "... in her maternal aunt".
_WHOSE = ("", "her", "his", "a", "her maternal", "his maternal", "her paternal", "his paternal")
_CUE = re.compile(
    r"(?:(?P<after>\.\.\.|…)(?P<m>\d{0,2}))?(?P<words>.*?)(?:(?P<before>\.\.\.|…)(?P<n>\d{0,2}))?"
)


def tokens(folded: str) -> list[str]:
    if "n't" in folded or "cannot" in folded:
        folded = folded.replace("n't", " not").replace("cannot", "can not")
    return _TOKEN.findall(folded)


@dataclass
class Cue:
    # For each context, how many words it reaches forwards and backwards.
    forwards: dict[str, int] = field(default_factory=dict)
    backwards: dict[str, int] = field(default_factory=dict)
    stops: set[str] = field(default_factory=set)
    is_relative: bool = False


class Cues:
    def __init__(self, own: Mapping[str, Iterable[str]]) -> None:
        self._cues: defaultdict[tuple[str, ...], Cue] = defaultdict(Cue)
        for kind in (*CONTEXTS, "ignore"):
            self._add(kind, DATA[kind])
        for context, phrases in DATA["stop"].items():
            for phrase in phrases:
                self._cue(phrase).stops.update(CONTEXTS if context == "every" else [context])
        for words, cue in self._cues.items():  # "and she" stops whatever "she" does
            if cue.stops and words[-1:] in self._cues:
                cue.stops |= self._cues[words[-1:]].stops
        for who in DATA["relatives"]["who"]:
            self._add_relative(who)
        for mark in ":()":
            self._cue(mark)
        for kind, phrases in own.items():
            self._add(kind, phrases)
        # Unless a cue's longest word is there, the cue is not.
        self.backward_words = {
            max(words, key=len) for words, cue in self._cues.items() if cue.backwards
        }
        self.forward_words = {
            max(words, key=len) for words, cue in self._cues.items() if cue.forwards
        }
        self._lengths: dict[str, list[int]] = {}
        for words in sorted(self._cues, key=len, reverse=True):
            lengths = self._lengths.setdefault(words[0], [])
            if len(words) not in lengths:
                lengths.append(len(words))

    def _cue(self, phrase: str) -> Cue:
        if not (words := tuple(tokens(fold(phrase)))):
            raise ValueError(f"The cue '{phrase}' has no words.")
        return self._cues[words]

    def _add(self, kind: str, phrases: Iterable[str]) -> None:
        for phrase in phrases:
            parts = _CUE.fullmatch(" ".join(phrase.split()))
            assert parts
            cue = self._cue(parts["words"])
            if kind == "ignore":
                cue.forwards, cue.backwards = {}, {}
            elif kind == "stop":
                cue.stops.update(CONTEXTS)
            elif parts["after"]:
                cue.backwards[kind] = int(parts["m"] or UNLIMITED)
            else:
                cue.forwards[kind] = int(parts["n"] or UNLIMITED)

    def _add_relative(self, who: str) -> None:
        for link in DATA["relatives"]["links"]:
            self._add("other_person", [f"{who} {link}"])
            self._cue(f"{who} {link}").is_relative = True
        self._add("other_person", [f"{who} s ...2", *(f"...6 in {each} {who}" for each in _WHOSE)])

    def among(self, words: list[str]) -> list[tuple[int, int, Cue]]:
        """The longest cue at each place, from left to right."""
        found, end, lengths, cues = [], 0, self._lengths, self._cues
        for start, word in enumerate(words):
            if word not in lengths or start < end:
                continue
            for length in lengths[word]:
                phrase = tuple(words[start : start + length])
                if phrase in cues:
                    end = start + len(phrase)
                    found.append((start, end, cues[phrase]))
                    break
        return found
