"""Bounded scores as the follow-up questions report them."""

from collections.abc import Callable

import numpy as np

from evalcluster.scoring.analysis_results import Score
from evalcluster.stats import bootstrap
from evalcluster.stats.rankings import Bounds, Floats, Ints


def both(bounds: Bounds, change: Callable[[Floats], Floats]) -> Bounds:
    """Ends that are one array stay one, which halves the bootstrap."""
    low = change(bounds[0])
    return low, low if bounds[1] is bounds[0] else change(bounds[1])


def rows(bounds: Bounds, which: int | list[int] | Ints) -> Bounds:
    return both(bounds, lambda scores: scores[which])


def minus(first: Bounds, second: Bounds) -> Bounds:
    return first[0] - second[1], first[1] - second[0]


def resampled(bounds: Bounds, seed: int) -> Bounds:
    return bootstrap.resampled([bounds], seed)[0]


def is_exact(bounds: Bounds) -> bool:
    return float(np.mean(bounds[1] - bounds[0])) <= bootstrap.EQUAL_WITHIN


def score_of(bounds: Bounds, drawn: Bounds | None = None) -> Score:
    """The mean of one row of per-query bounds, with an interval from its resampled means."""
    low, high = (float(np.mean(side)) for side in bounds)
    interval = None
    if drawn is not None and np.size(bounds[0]) >= bootstrap.FEWEST_QUERIES:
        ends: Floats = bootstrap.intervals(*np.atleast_2d(*drawn))[0]
        interval = float(ends[0]), float(ends[1])
    return Score(low, None, interval) if is_exact(bounds) else Score(None, (low, high), interval)
