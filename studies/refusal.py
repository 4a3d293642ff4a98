from collections.abc import Iterator
from contextlib import contextmanager


class Refusal(Exception):
    """Why something was not done, in words for the user. It never quotes patient data."""


@contextmanager
def about(prefix: str) -> Iterator[None]:
    """Says which of several files a refusal is about."""
    try:
        yield
    except Refusal as refusal:
        raise Refusal(f"{prefix}{refusal}") from None
