"""A figure with its 95% interval, or the reason why there is none."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None = None
    high: float | None = None
    se: float | None = None
    reason: str = ""


def cannot(reason: str) -> Estimate:
    """The reason is a lower-case clause that can follow "Cannot be estimated:"."""
    return Estimate(None, reason=reason)
