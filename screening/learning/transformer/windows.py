"""Turning passages into windows of tokens, and the windows' log odds into scores."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from tokenizers import Tokenizer

Window = list[int]
# For each batch of windows, the log odds of each window.
Engine = Callable[[list[NDArray[np.int64]]], list[NDArray[Any]]]

# A processor is quickest with a batch that fits its cache.
TOKENS_FOR_A_CPU = 768


class Windows:
    def __init__(self, tokenizer_json: str) -> None:
        """The tokenizer's limit of length is that of a window."""
        self._tokenizer = Tokenizer.from_str(tokenizer_json)
        longest = json.loads(tokenizer_json)["truncation"]["max_length"]
        self._room = longest - self._tokenizer.num_special_tokens_to_add(False)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a note is text

    def of(self, text: str) -> list[Window]:
        """They overlap by a quarter, so that each sentence is whole in one of them."""
        tokens = self._tokenizer.encode(text, add_special_tokens=False)
        tokens.truncate(self._room, stride=self._room // 4)
        framed = self._tokenizer.post_process(tokens)
        return [each.ids for each in (framed, *framed.overflowing)]


def log_odds(
    windows: Sequence[Window], engine: Engine, tokens: int = TOKENS_FOR_A_CPU
) -> NDArray[np.float64]:
    """A batch holds windows of one length, so nothing is padded."""
    by_length = defaultdict(list)
    for n, window in enumerate(windows):
        by_length[len(window)].append(n)
    batches = []
    for length, group in sorted(by_length.items(), reverse=True):
        size = max(1, tokens // max(1, length))
        batches += [group[at : at + size] for at in range(0, len(group), size)]
    odds = np.zeros(len(windows))
    results = engine([np.array([windows[n] for n in batch], np.int64) for batch in batches])
    for batch, result in zip(batches, results, strict=True):
        odds[batch] = result
    return odds


def scores(
    texts: Sequence[str], windows: Windows, engine: Engine, tokens: int = TOKENS_FOR_A_CPU
) -> list[float]:
    """A passage scores as its highest window."""
    if not texts:
        return []
    cut = [windows.of(text) for text in texts]
    odds = log_odds([window for each in cut for window in each], engine, tokens)
    highest = np.maximum.reduceat(odds, np.cumsum([0, *map(len, cut[:-1])]))
    rounded: list[float] = np.round(expit(highest), 5).tolist()
    return rounded
