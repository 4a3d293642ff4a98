"""A note's passages and scores as one value, so that millions of them need no rows."""

import struct
from collections.abc import Iterable, Iterator
from itertools import starmap

# Start, end, score. Scores keep all 64 bits, so that 0.7 meets a threshold of 0.7.
_PASSAGE = struct.Struct("<IId")

Scored = tuple[int, int, float]


def pack(passages: Iterable[Scored]) -> bytes:
    return b"".join(starmap(_PASSAGE.pack, passages))


def unpack(packed: bytes | bytearray | memoryview) -> Iterator[Scored]:
    return _PASSAGE.iter_unpack(packed)
