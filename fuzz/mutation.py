"""Changes that random bytes would hardly come upon."""

import re
from random import Random

_VALUE = re.compile(rb'"[^"\n]*"|\[[^\[\]\n]*\]|\{[^{}\n]*\}|[\w.-]+')
_ODD_VALUES = [
    *b'null true "" [] {} [[]] [null] [1] {"a":1} {a=1} ["\\u0000"] "\\ud800" "\\u0000"'.split(),
    *b"0 -1 1.5 1e999 nan inf -inf 1_0 4294967296 0001-01-01 9999-12-31 utf-7 idna".split(),
    *(text.encode() for text in ("İ", "ß", "²", "٣", "😀", "\u2028", "\xa0", "&nbsp;")),
    *(b"", b"\0", b"\r", b"\n\n", b"9" * 400, b"9" * 5000),
]
LONGEST = 2**16


def mutated(data: bytes, random: Random) -> bytes:
    """Swaps a value for an odd one, or repeats a piece, which shows up super-linear work."""
    values = [match.span() for match in _VALUE.finditer(data)]
    if values and random.random() < 0.9:
        start, end = random.choice(values)
        new = random.choice(_ODD_VALUES)
    else:
        start = random.randint(0, len(data))
        end = start + random.randint(1, 16)
        new = data[start:end] * random.choice([2, 30, 2000])
    return data[:start] + new + data[end:]
