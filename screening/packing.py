"""A note's passages and scores as one value, so that millions of them need no rows."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from operator import itemgetter
from typing import Any

# Start, end, score. Scores keep all 64 bits, so that 0.7 meets a threshold of 0.7.
_PASSAGE = struct.Struct("<IId")

ScoredPassage = tuple[int, int, float]


def pack(passages: Iterable[ScoredPassage]) -> bytes:
    return b"".join(starmap(_PASSAGE.pack, passages))


def pack_apart(spans: Sequence[tuple[int, int]], scores: Sequence[float]) -> bytes:
    return b"".join(map(_PASSAGE.pack, *zip(*spans, strict=True), scores))


def summary(packed: bytes) -> tuple[int, float]:
    """The number of passages, and the highest score."""
    return len(packed) // _PASSAGE.size, max(map(itemgetter(2), unpack(packed)))


def as_array(packed: bytes | memoryview) -> Any:
    import numpy as np  # slow to load, and screening by terms does without it

    return np.frombuffer(packed, [("start", "<u4"), ("end", "<u4"), ("score", "<f8")])


def unpack(packed: bytes | bytearray | memoryview) -> Iterator[ScoredPassage]:
    return _PASSAGE.iter_unpack(packed)
