"""Logistic regression on words, pairs of words, and the character n-grams inside words.

Features are hashed, weighted by inverse document frequency, and scaled by the root of their summed
squared weights. A word's n-grams are found once for a batch, however often it occurs.
"""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.utils import murmurhash3_32

FORMAT = 1
SIZE = 2**20
# Of a saved model, packed or unpacked. Its arrays take 16 bytes for each of SIZE.
MAX_BYTES = 20 * SIZE
# The inverse of the penalty, chosen by cross-validation on public case-report sentences.
_C = 3.0
# Far above any fitted weight. Sums of larger ones could overflow, and give scores that are NaN.
_LARGEST = 1e9

Floats = NDArray[Any]

_WORD = re.compile(r"\w+|[^\w\s]")
_LETTERS = HashingVectorizer(
    analyzer="char_wb",
    ngram_range=(2, 5),
    n_features=SIZE,
    alternate_sign=False,
    norm=None,
    dtype=np.float32,
)


class _Counts(NamedTuple):
    # Texts by hashed words and pairs; texts by their own vocabulary; that by hashed n-grams.
    phrases: Any
    words: Any
    letters: Any


def _counted(texts: Sequence[str]) -> _Counts:
    split = [_WORD.findall(text.lower()) for text in texts]
    vocabulary: defaultdict[str, int] = defaultdict(count().__next__)
    word = np.fromiter(map(vocabulary.__getitem__, chain.from_iterable(split)), np.int64)
    text = np.repeat(np.arange(len(texts)), list(map(len, split)))
    hashed = np.array([murmurhash3_32(each, positive=True) for each in vocabulary], np.int64)[word]
    in_one_text = text[1:] == text[:-1]
    pairs = (hashed[:-1] * 1_000_003 + (hashed[1:] >> 3))[in_one_text]

    def matrix(rows: Floats, columns: Floats, width: int) -> Any:
        return sparse.csr_array(
            (np.ones(len(rows), np.float32), (rows, columns)), (len(texts), width)
        )

    text_of_phrase = np.concatenate([text, text[1:][in_one_text]])
    return _Counts(
        matrix(text_of_phrase, np.concatenate([hashed, pairs]) % SIZE, SIZE),
        matrix(text, word, max(1, len(vocabulary))),
        sparse.csr_array(_LETTERS.transform([each[:40] for each in vocabulary] or [""])),
    )


def _scaled(counts: _Counts, rarity: Floats) -> tuple[Any, Any]:
    """The phrases and the words, with each text's row divided by its size."""

    def divided(matrix: Any, squares: Floats) -> Any:
        return sparse.diags_array(1 / np.sqrt(np.maximum(matrix @ squares, 1e-9))) @ matrix

    phrases = divided(counts.phrases, rarity[0] ** 2)
    words = divided(counts.words, counts.letters @ rarity[1] ** 2)
    return phrases, words


@dataclass(frozen=True)
class LinearModel:
    # Each has a row for the phrases and one for the n-grams. The weights include the rarity.
    rarity: Floats
    weights: Floats
    intercept: float

    @classmethod
    def fit(cls, texts: Sequence[str], labels: Sequence[bool]) -> "LinearModel":
        counts = _counted(texts)
        blocks = counts.phrases, counts.words @ counts.letters
        holding = np.array([np.bincount(block.indices, minlength=SIZE) for block in blocks])
        rarity = (1 + np.log((1 + len(texts)) / (1 + holding))).astype(np.float32)
        phrases, words = _scaled(counts, rarity)
        seen = np.flatnonzero(holding.ravel())
        features = sparse.hstack([phrases, words @ counts.letters], format="csr")[:, seen]
        features = sparse.csr_matrix(features.multiply(rarity.ravel()[seen]))
        # Liblinear takes only 32-bit indices.
        features.indices = features.indices.astype(np.int32)
        features.indptr = features.indptr.astype(np.int32)
        # Balanced, so that a rare event is not scored low for its rarity alone.
        fitted = LogisticRegression(
            C=_C,
            class_weight="balanced",
            solver="liblinear",
            dual=True,
            max_iter=1000,
            tol=0.01,
            random_state=0,
        ).fit(features, labels)
        weights = np.zeros(2 * SIZE, np.float32)
        weights[seen] = fitted.coef_[0]
        return cls(rarity, weights.reshape(2, SIZE) * rarity, float(fitted.intercept_[0]))

    def scores(self, texts: Sequence[str]) -> list[float]:
        counts = _counted(texts)
        phrases, words = _scaled(counts, self.rarity)
        word_weights = counts.letters @ self.weights[1]
        odds = phrases @ self.weights[0] + words @ word_weights + self.intercept
        # Sums in another order differ in their last digits, and must not cross a threshold.
        scores: list[float] = np.round(expit(odds.astype(np.float64)), 4).tolist()
        return scores

    def to_bytes(self) -> bytes:
        out = io.BytesIO()
        np.savez_compressed(
            out, format=FORMAT, rarity=self.rarity, weights=self.weights, intercept=self.intercept
        )
        return out.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "LinearModel":
        """Reads arrays of numbers and nothing else, so loading runs no code."""
        try:
            parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
            if sum(part.file_size for part in parts) > MAX_BYTES:
                raise ValueError
            with np.load(io.BytesIO(data), allow_pickle=False) as file:
                rarity = file["rarity"].astype(np.float32).reshape(2, SIZE)
                weights = file["weights"].astype(np.float32).reshape(2, SIZE)
                intercept, version = float(file["intercept"]), int(file["format"])
            in_range = all((np.abs(each) < _LARGEST).all() for each in (rarity, weights, intercept))
            if version != FORMAT or not in_range:
                raise ValueError
        except Exception:  # from the ZIP reader, the array reader or the checks above
            raise ValueError("This is not a linear model that Chartsift saved.") from None
        return cls(rarity, weights, intercept)
