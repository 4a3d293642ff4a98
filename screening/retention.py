"""What share of a transformer's flags its shortcuts keep, from a sample of the study's passages."""

from collections.abc import Iterable
from typing import NamedTuple

ENOUGH = 0.99


class Checked(NamedTuple):
    """One sampled passage."""

    full: float
    # What the run's engine gives it, and whether the cascade lets it through.
    quick: float
    passes: bool = True


class Kept(NamedTuple):
    kept: int
    flags: int

    @property
    def is_enough(self) -> bool:
        return self.kept >= ENOUGH * self.flags

    def __str__(self) -> str:
        from scipy.stats import binomtest

        if not self.flags:
            return "no measured share, as the full model flags nothing in the sample"
        low, high = binomtest(self.kept, self.flags).proportion_ci(method="wilson")
        return (
            f"{self.kept:,} of the full model's {self.flags:,} flags "
            f"({self.kept / self.flags:.1%}, 95% interval {low:.1%} to {high:.1%})"
        )


def kept_at(threshold: float, sample: Iterable[Checked]) -> Kept:
    found = [quick >= threshold and passes for full, quick, passes in sample if full >= threshold]
    return Kept(sum(found), len(found))
