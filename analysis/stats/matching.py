"""Greedy nearest-neighbour matching of controls to cases, without replacement."""

import math
from collections.abc import Generator, Iterator

import numpy as np

from analysis.stats.classifying import Unfit
from analysis.stats.design import Bools, Floats, Ints
from analysis.stats.intervals import TINY

# A case, one of their controls, and the distance between them in standard deviations.
Match = tuple[int, int, float]

BLOCK = 512
# In binary, 1.1 - 0.8 is a little over 0.3, yet it is on that caliper's boundary.
SLACK = 1 + 1e-9


def match(
    is_case: Bools, exact: Ints, near: Floats, calipers: Floats, k: int, seed: int
) -> Generator[float, None, list[Match]]:
    """Up to k controls for each case, by case and then nearest first. Yields the share done."""
    if not is_case.any():
        raise Unfit("There are no cases to find controls for.")
    if is_case.all():
        raise Unfit("No patient is eligible to be a control. Widen the pool of controls.")
    if not near.shape[1]:
        near, calipers = np.zeros((len(near), 1)), np.zeros(1)
    # The one shuffle gives both the cases' turns and the order among equally near controls.
    order = np.random.default_rng(seed).permutation(len(near))
    order = order[np.isfinite(near[order]).all(axis=1)]
    if not len(order):
        return []
    sd = near[order].std(axis=0)
    sd[sd == 0] = 1
    order = order[np.argsort(exact[order], kind="stable")]
    codes, matches = exact[order], []
    done, turns = 0, k * int(is_case[order].sum())
    for code in np.unique(codes[is_case[order]]):
        group = order[np.searchsorted(codes, code) : np.searchsorted(codes, code, side="right")]
        cases, controls = group[is_case[group]].tolist(), group[~is_case[group]]
        pool, short = _Pool(near[controls], sd, calipers * SLACK), set()
        for case in (case for _ in range(k) for case in cases):
            if case not in short and (found := pool.take(near[case])):
                matches.append((case, int(controls[found[1]]), math.sqrt(found[0])))
            else:
                short.add(case)
            done += 1
            if done % max(1, turns // 100) == 0:
                yield done / turns
    return sorted(matches, key=lambda each: each[0])


class _Pool:
    """Controls in blocks of neighbours, each with the box that holds those still free.

    SciPy's k-d tree can neither remove a point nor search within calipers, so it slows to a crawl
    where cases have used up their neighbours.
    """

    def __init__(self, points: Floats, sd: Floats, calipers: Floats) -> None:
        self.sd, self.calipers = sd[:, None, None], calipers[:, None, None]
        # Blocks that are thin where a caliper is tight are seldom opened in vain.
        scaled = np.ascontiguousarray((points / np.clip(calipers, TINY * sd, sd)).T)
        blocks = list(_blocks(scaled, np.arange(len(points))))
        shape = (len(blocks), max(1, *map(len, blocks)))
        # A place that is empty or taken has the rank infinity and the values NaN.
        self.ranks, self.values = np.full(shape, np.inf), np.full((len(sd), *shape), np.nan)
        self.low, self.high = np.empty((2, len(sd), len(blocks), 1))
        self.first = np.empty(len(blocks))
        for block, members in enumerate(blocks):
            self.ranks[block, : len(members)] = members
            self.values[:, block, : len(members)] = points[members].T
            self._shrink(block)

    def take(self, case: Floats) -> tuple[float, int] | None:
        """Removes the nearest control, the first of any tie. Gives its squared distance and row."""
        point = case[:, None, None]
        bounds = self._squares(np.minimum(np.maximum(point, self.low), self.high) - point)[:, 0]
        waiting, batch = np.flatnonzero(bounds < np.inf), 4
        best = (math.inf, math.inf, 0)
        while len(waiting):
            if len(waiting) > batch:
                waiting = waiting[np.argpartition(bounds[waiting], batch)]
            opened, waiting, batch = waiting[:batch], waiting[batch:], batch * 2
            squares = self._squares(self.values.take(opened, axis=1) - point)
            if (least := squares.min()) < np.inf:
                rows, places = np.divmod(np.flatnonzero(squares == least), squares.shape[1])
                ranks = self.ranks[opened[rows], places]
                best = min(best, (least, ranks.min(), opened[rows[ranks.argmin()]]))
            # Knowing each block's first rank saves opening every block of a massive tie.
            bound = bounds[waiting]
            tied = (bound == best[0]) & (self.first[waiting] < best[1])
            waiting = waiting[(bound < best[0]) | tied]
        square, rank, block = best
        if square == math.inf:
            return None
        place = (self.ranks[block] == rank).argmax()
        self.ranks[block, place], self.values[:, block, place] = np.inf, np.nan
        self._shrink(block)
        return square, int(rank)

    def _squares(self, gaps: Floats) -> Floats:
        """Squared distances, or infinity outside a caliper. Overwrites the gaps."""
        allowed = (np.abs(gaps, out=gaps) <= self.calipers).all(axis=0)
        # Working in place spares a fresh array at each step, which costs more than the sums.
        gaps /= self.sd
        return np.where(allowed, np.square(gaps, out=gaps).sum(axis=0), np.inf)

    def _shrink(self, block: int) -> None:
        self.low[:, block, 0] = np.fmin.reduce(self.values[:, block], axis=1)
        self.high[:, block, 0] = np.fmax.reduce(self.values[:, block], axis=1)
        self.first[block] = self.ranks[block].min()


def _blocks(columns: Floats, members: Ints) -> Iterator[Ints]:
    """Halves the members along their widest column until each part fits in a block."""
    if len(members) <= BLOCK:
        yield members
        return
    widest = max((column[members] for column in columns), key=_spread)
    half = len(members) // 2
    middle = np.partition(widest, half)[half]
    # Equal values stay on one side, or the boxes of whole numbers would all touch.
    lower = min(widest < middle, widest <= middle, key=lambda side: abs(side.mean() - 0.5))
    if lower.all() or not lower.any():
        lower = np.arange(len(members)) < half
    yield from _blocks(columns, members[lower])
    yield from _blocks(columns, members[~lower])


def _spread(values: Floats) -> float:
    # Measuring from one of the values keeps rounding from giving a constant some spread.
    return float((values - values[0]).std())
