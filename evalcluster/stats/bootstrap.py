"""Paired bootstrap over queries: intervals, swap probabilities and ties.

Scores come as bounds, `low` and `high`, which are equal wherever no grade is missing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalcluster.stats.rankings import Bounds, Floats, Ints

DRAWS = 10_000
TIED_ABOVE = 0.05
FEWEST_QUERIES = 10
EQUAL_WITHIN = 1e-10  # sums of the same numbers in another order differ by less
TOO_FEW = f"With under {FEWEST_QUERIES} queries, no sole winner is named."
_TAILS = (0.025, 0.975)


def has_enough_queries(count: int) -> bool:
    """Returns whether a bootstrap over `count` queries can be trusted to separate two systems."""
    return count >= FEWEST_QUERIES


def is_tied(swap_probability: Floats | float, queries: int) -> NDArray[np.bool]:
    """Returns, for each swap probability, whether the two systems count as tied.

    They are tied if the other system comes out on top in more than `TIED_ABOVE` of the resamples,
    or if there are too few queries to tell. The result has the shape of `swap_probability`.
    """
    return np.asarray(np.greater(swap_probability, TIED_ABOVE) | (not has_enough_queries(queries)))


def resampled_means(scores: Sequence[Floats], seed: int) -> list[Floats]:
    """For each systems × queries matrix, its means over the same draws: systems × draws."""
    stacked = np.concatenate(scores)
    queries = stacked.shape[1]
    random, step = np.random.default_rng(seed), max(1, 250_000 // queries)
    means = np.empty((len(stacked), DRAWS))
    for start in range(0, DRAWS, step):
        count = min(step, DRAWS - start)
        picks = random.integers(queries, size=(count, queries))
        picks += queries * np.arange(count)[:, None]
        times = np.bincount(picks.ravel(), minlength=count * queries).reshape(count, queries)
        means[:, start : start + count] = stacked @ (times.T / queries)
    return np.split(means, np.cumsum([len(matrix) for matrix in scores])[:-1])


def resampled(bounds: Sequence[Bounds], seed: int) -> list[Bounds]:
    """The same for both ends of each. Ends that are one array stay one."""
    distinct = {id(scores): scores for ends in bounds for scores in ends}
    means = dict(zip(distinct, resampled_means(list(distinct.values()), seed), strict=True))
    return [(means[id(low)], means[id(high)]) for low, high in bounds]


def middles(low: Floats, high: Floats) -> Floats:
    """What systems are ordered by, rounded so that equal scores are equal."""
    middle: Floats = np.round((low + high).mean(axis=1), 10) / 2
    return middle


def best_first(low: Floats, high: Floats) -> Ints:
    return np.argsort(-middles(low, high), kind="stable")


def intervals(low: Floats, high: Floats) -> Floats:
    """The 95% percentile interval of each row: systems × 2."""
    lows = np.sort(low)  # quicker than the selection in np.quantile
    highs = lows if high is low else np.sort(high)
    ends = np.stack([_quantile(lows, _TAILS[0]), _quantile(highs, _TAILS[1])], 1)
    return np.round(ends, 12)  # the last bits of the draws depend on the number of BLAS threads


def _quantile(rising: Floats, share: float) -> Floats:
    below, between = divmod((rising.shape[1] - 1) * share, 1)
    ends: Floats = np.quantile(rising[:, int(below) : int(below) + 2], between, axis=1)
    return ends


def _count(flags: NDArray[np.bool]) -> Ints:
    """In each row."""
    counts: Ints = np.bitwise_count(np.packbits(flags, axis=1)).sum(axis=1)
    return counts


def _swaps(low: Floats, highs: Floats) -> tuple[Floats, NDArray[np.bool]]:
    """How often each row of `highs` could be above `low`; and in which draws it is not below."""
    above, not_below = highs > low + EQUAL_WITHIN, highs >= low - EQUAL_WITHIN
    return (_count(above) + _count(not_below)) / (2 * DRAWS), not_below


def surely_above(low: Floats, high: Floats) -> bool:
    """Whether the draws of `low` are above those of `high`, beyond a tie."""
    return bool(_swaps(low, high[None])[0][0] <= TIED_ABOVE)


@dataclass(frozen=True)
class Standings:
    swaps: Floats  # [a, b]: how often b could come out above a, an equal draw counting half
    ranks: Ints  # each system's 95% interval
    groups: list[list[int]]  # the best first; each is a leader and all that may be tied with it
    settled: bool  # no missing grade could change the first group
    queries: int

    @property
    def has_enough_queries(self) -> bool:
        return has_enough_queries(self.queries)

    @property
    def beats(self) -> NDArray[np.bool]:
        """[a, b]: a is above b, beyond a tie."""
        return ~is_tied(self.swaps, self.queries)


def standings(low: Floats, high: Floats, drawn_low: Floats, drawn_high: Floats) -> Standings:
    """`low` and `high` are systems × queries; the others are their resampled means."""
    count, queries = low.shape
    most, ranks = np.empty((count, count)), np.empty((count, 2), np.int64)
    small = np.min_scalar_type(count + 1)
    surely_above = np.zeros((count, DRAWS), small)
    for a in range(count):
        most[a], not_below = _swaps(drawn_low[a], drawn_high)
        most[a, a], not_below[a] = 0.5, True
        ranks[a, 1] = np.quantile(not_below.sum(axis=0, dtype=small), _TAILS[1], method="higher")
        surely_above += ~not_below
    ranks[:, 0] = 1 + np.quantile(surely_above, _TAILS[0], axis=1, method="lower")
    if not has_enough_queries(queries):
        return Standings(most, np.tile([1, count], (count, 1)), [list(range(count))], True, queries)

    floor, ceiling = low.mean(axis=1), high.mean(axis=1)

    def leaders(among: Ints) -> Ints:
        return np.compress(ceiling[among] >= floor[among].max() - EQUAL_WITHIN, among)

    groups, left = [], np.arange(count)
    while len(left):
        tied = is_tied(most[np.ix_(leaders(left), left)], queries).any(axis=0)
        tied |= np.isin(left, leaders(left))
        groups.append(left[tied].tolist())
        left = left[~tied]
    least = 1 - most.T
    surely_tied = is_tied(least[np.ix_(leaders(np.arange(count)), groups[0])], queries)
    complete = (ceiling - floor)[groups[0]].max() <= EQUAL_WITHIN
    return Standings(most, ranks, groups, bool(complete or surely_tied.all()), queries)
