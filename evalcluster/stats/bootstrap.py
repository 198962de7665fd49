"""The paired bootstrap over queries: confidence intervals, swap probabilities and ties.

Queries are resampled `DRAWS` times, with the same draws for every system. Scores come as a lower
and an upper bound, `low` and `high`, which are equal wherever no grade is missing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evalcluster.stats.rankings import Bounds, Floats, Ints

DRAWS = 10_000
# Two systems are tied if the lower one comes out on top in more than this share of the draws.
TIED_ABOVE = 0.05
# With fewer queries than this, the bootstrap's intervals are too narrow to trust.
FEWEST_QUERIES = 10
# Scores this close are equal. Adding up the same numbers in another order changes a sum by less.
EQUAL_WITHIN = 1e-10
TOO_FEW = f"With under {FEWEST_QUERIES} queries, no sole winner is named."

# The ends of a 95% interval.
_LOWER_QUANTILE = 0.025
_UPPER_QUANTILE = 0.975
# Draws are made in chunks of about this many cells (draws × queries), to limit memory.
_CELLS_PER_CHUNK = 250_000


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
    """Returns the bootstrap means (systems × draws) of each matrix of scores (systems × queries).

    All the matrices are resampled with the same draws, which makes the bootstrap paired.
    """
    stacked = np.concatenate(scores)
    queries = stacked.shape[1]
    random = np.random.default_rng(seed)
    chunk_size = max(1, _CELLS_PER_CHUNK // queries)
    means = np.empty((len(stacked), DRAWS))
    for start in range(0, DRAWS, chunk_size):
        draws = min(chunk_size, DRAWS - start)
        picks = random.integers(queries, size=(draws, queries))
        # Give each draw its own range of bins, so that one bincount counts the picks of all draws.
        picks += queries * np.arange(draws)[:, None]
        times_picked = np.bincount(picks.ravel(), minlength=draws * queries).reshape(draws, queries)
        means[:, start : start + draws] = stacked @ (times_picked.T / queries)
    return np.split(means, np.cumsum([len(matrix) for matrix in scores])[:-1])


def resampled(bounds: Sequence[Bounds], seed: int) -> list[Bounds]:
    """Returns the bootstrap means (systems × draws) of each pair of lower and upper bounds.

    Where both bounds are the same array, it is resampled once, and both results are the same array.
    """
    scores_by_id = {id(scores): scores for low_and_high in bounds for scores in low_and_high}
    means = resampled_means(list(scores_by_id.values()), seed)
    means_by_id = dict(zip(scores_by_id, means, strict=True))
    return [(means_by_id[id(low)], means_by_id[id(high)]) for low, high in bounds]


def midpoints(low: Floats, high: Floats) -> Floats:
    """Returns each system's mean score, midway between its bounds (systems × queries).

    Systems are ordered by this. It is rounded, so that equal scores compare as equal.
    """
    midpoints: Floats = np.round((low + high).mean(axis=1), 10) / 2
    return midpoints


def best_first(low: Floats, high: Floats) -> Ints:
    """Returns the systems' indices from best to worst. Systems that score the same keep order."""
    return np.argsort(-midpoints(low, high), kind="stable")


def intervals(low: Floats, high: Floats) -> Floats:
    """Returns 95% percentile intervals (systems × 2) from bootstrap means (systems × draws)."""
    sorted_low = np.sort(low)  # quicker than the partitioning that np.quantile does
    sorted_high = sorted_low if high is low else np.sort(high)
    lower_ends = _quantile_of_sorted(sorted_low, _LOWER_QUANTILE)
    upper_ends = _quantile_of_sorted(sorted_high, _UPPER_QUANTILE)
    ends = np.stack([lower_ends, upper_ends], axis=1)
    return np.round(ends, 12)  # the last bits of the means depend on the number of BLAS threads


def _quantile_of_sorted(rows: Floats, quantile: float) -> Floats:
    """Returns a quantile of each sorted row, interpolated between the two values around it."""
    index, fraction = divmod((rows.shape[1] - 1) * quantile, 1)
    neighbours = rows[:, int(index) : int(index) + 2]
    values: Floats = np.quantile(neighbours, fraction, axis=1)
    return values


def _count_per_row(flags: NDArray[np.bool]) -> Ints:
    """Returns the number of true values in each row. Counting packed bits beats a plain sum."""
    counts: Ints = np.bitwise_count(np.packbits(flags, axis=1)).sum(axis=1)
    return counts


def _compare_draws(low: Floats, rivals_high: Floats) -> tuple[Floats, NDArray[np.bool]]:
    """Compares one system's lower bound (draws) with its rivals' upper bounds (rivals × draws).

    Returns the share of draws in which each rival could come out above the system, with an equal
    draw counting half; and whether the rival could be level or above in each (rivals × draws).
    """
    is_above = rivals_high > low + EQUAL_WITHIN
    is_not_below = rivals_high >= low - EQUAL_WITHIN
    return (_count_per_row(is_above) + _count_per_row(is_not_below)) / (2 * DRAWS), is_not_below


def surely_above(low: Floats, high: Floats) -> bool:
    """Returns whether one score is above another by more than a tie.

    `low` holds the bootstrap means of the first score's lower bound, and `high` those of the second
    score's upper bound. The caller checks `has_enough_queries`.
    """
    (swap_probability,), _ = _compare_draws(low, high[None])
    return bool(swap_probability <= TIED_ABOVE)


@dataclass(frozen=True)
class SystemComparison:
    """What the bootstrap says about the order of the systems."""

    # Systems × systems. [a, b] is how often b could come out above a; an equal draw counts half.
    swaps: Floats
    # Systems × 2: the 95% interval of each system's rank, counted from 1.
    ranks: Ints
    # The tie groups, best first. Each is a leader and all the systems that may be tied with it.
    groups: list[list[int]]
    # Whether the first group would stay the same whatever the missing grades turn out to be.
    settled: bool
    queries: int

    @property
    def has_enough_queries(self) -> bool:
        """Whether there are enough queries to separate systems. If not, all are one group."""
        return has_enough_queries(self.queries)

    @property
    def beats(self) -> NDArray[np.bool]:
        """Systems × systems: [a, b] is whether a is above b by more than a tie."""
        return ~is_tied(self.swaps, self.queries)


def compare_resampled(
    low: Floats, high: Floats, drawn_low: Floats, drawn_high: Floats
) -> SystemComparison:
    """Compares every two systems, and sorts the systems into tie groups.

    `low` and `high` are the bounds of the scores (systems × queries). `drawn_low` and `drawn_high`
    are their bootstrap means (systems × draws).
    """
    systems, queries = low.shape
    swaps, ranks = _swaps_and_ranks(drawn_low, drawn_high)
    if not has_enough_queries(queries):
        any_rank = np.tile([1, systems], (systems, 1))
        one_group = [list(range(systems))]
        return SystemComparison(swaps, any_rank, one_group, settled=True, queries=queries)

    mean_low = low.mean(axis=1)
    mean_high = high.mean(axis=1)
    groups = _tie_groups(mean_low, mean_high, is_tied(swaps, queries))

    # `swaps` takes the missing grades in the challenger's favour. This takes them against it.
    lowest_swaps = 1 - swaps.T
    leaders = _possible_leaders(mean_low, mean_high, np.arange(systems))
    stays_tied = is_tied(lowest_swaps[np.ix_(leaders, np.array(groups[0]))], queries).all()
    is_exact = (mean_high - mean_low)[groups[0]].max() <= EQUAL_WITHIN
    settled = bool(is_exact or stays_tied)
    return SystemComparison(swaps, ranks, groups, settled=settled, queries=queries)


def _swaps_and_ranks(drawn_low: Floats, drawn_high: Floats) -> tuple[Floats, Ints]:
    """Returns the swap probabilities (systems × systems) and the rank intervals (systems × 2)."""
    systems = len(drawn_low)
    swaps = np.empty((systems, systems))
    ranks = np.empty((systems, 2), np.int64)
    count_type = np.min_scalar_type(systems + 1)
    # Systems × draws: how many others are above the system, whatever the missing grades are.
    beaten_by = np.zeros((systems, DRAWS), count_type)
    for system in range(systems):
        swaps[system], is_not_below = _compare_draws(drawn_low[system], drawn_high)
        swaps[system, system] = 0.5
        is_not_below[system] = True
        worst_ranks = is_not_below.sum(axis=0, dtype=count_type)
        ranks[system, 1] = np.quantile(worst_ranks, _UPPER_QUANTILE, method="higher")
        beaten_by += ~is_not_below
    ranks[:, 0] = 1 + np.quantile(beaten_by, _LOWER_QUANTILE, axis=1, method="lower")
    return swaps, ranks


def _possible_leaders(mean_low: Floats, mean_high: Floats, among: Ints) -> Ints:
    """Returns those of the systems `among` that could have the highest mean score."""
    return np.compress(mean_high[among] >= mean_low[among].max() - EQUAL_WITHIN, among)


def _tie_groups(mean_low: Floats, mean_high: Floats, tied: NDArray[np.bool]) -> list[list[int]]:
    """Returns the leader with all that are tied with it, then the same for the rest, and so on."""
    groups = []
    remaining = np.arange(len(tied))
    while len(remaining):
        leaders = _possible_leaders(mean_low, mean_high, remaining)
        in_group = tied[np.ix_(leaders, remaining)].any(axis=0) | np.isin(remaining, leaders)
        groups.append(remaining[in_group].tolist())
        remaining = remaining[~in_group]
    return groups
