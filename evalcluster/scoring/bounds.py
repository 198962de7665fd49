"""Arithmetic on bounds: two arrays with the least and the most that missing grades allow."""

from collections.abc import Callable

import numpy as np

from evalcluster.scoring.analysis_results import Score
from evalcluster.stats import bootstrap
from evalcluster.stats.rankings import Bounds, Floats, Ints


def map_bounds(bounds: Bounds, function: Callable[[Floats], Floats]) -> Bounds:
    """Applies a function to both ends. Ends that are one array stay one, halving the bootstrap."""
    low, high = bounds
    mapped_low = function(low)
    return mapped_low, mapped_low if high is low else function(high)


def rows(bounds: Bounds, which: int | list[int] | Ints) -> Bounds:
    """Returns one row of both ends, or several."""
    return map_bounds(bounds, lambda scores: scores[which])


def minus(first: Bounds, second: Bounds) -> Bounds:
    """Returns the bounds of a difference."""
    return first[0] - second[1], first[1] - second[0]


def row_difference(bounds: Bounds, first: int, second: int) -> Bounds:
    """Returns the bounds of one row minus another."""
    return minus(rows(bounds, first), rows(bounds, second))


def resampled(bounds: Bounds, seed: int) -> Bounds:
    """Returns each row's means over the bootstrap's samples of queries, as rows × samples."""
    return bootstrap.resampled([bounds], seed)[0]


def is_exact(bounds: Bounds) -> bool:
    """Returns whether the two ends are equal, so that no missing grade matters."""
    return float(np.mean(bounds[1] - bounds[0])) <= bootstrap.EQUAL_WITHIN


def score_of(bounds: Bounds, resampled_means: Bounds | None = None) -> Score:
    """Returns the mean of one row of scores, with an interval if its resampled means are given."""
    low = float(np.mean(bounds[0]))
    high = float(np.mean(bounds[1]))
    interval = None
    if resampled_means is not None and bootstrap.has_enough_queries(np.size(bounds[0])):
        ends: Floats = bootstrap.intervals(*np.atleast_2d(*resampled_means))[0]
        interval = float(ends[0]), float(ends[1])
    if is_exact(bounds):
        return Score(value=low, range=None, interval=interval)
    return Score(value=None, range=(low, high), interval=interval)
