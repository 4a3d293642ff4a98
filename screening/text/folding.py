"""Text in one case and with plain letters and punctuation, at the same offsets."""

import re
import unicodedata

from screening.text.passages import plain_line_ends

WORD_START, WORD_END = r"(?<![^\W_])", r"(?![^\W_])"

# Each swaps one character for one.
_SAME = {"ς": "σ", "’": "'", "‘": "'", "‐": "-", "‑": "-", "–": "-", "µ": "μ"}
_ACCENTED = re.compile("[à-ž]")


def fold(text: str) -> str:
    text = plain_line_ends(text).replace("&nbsp;", " " * len("&nbsp;"))
    if text.isascii():
        return text.lower()
    text = text.replace("İ", "i").lower()  # the only letter that lower() makes longer
    for odd, plain in _SAME.items():
        text = text.replace(odd, plain)
    return _ACCENTED.sub(lambda letter: unicodedata.normalize("NFD", letter[0])[0], text)
