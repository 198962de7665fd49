"""One set of scores against another."""

import math
from statistics import NormalDist

import numpy as np

from evalcluster.stats.bootstrap import EQUAL_WITHIN, FEWEST_QUERIES, TIED_ABOVE
from evalcluster.stats.rankings import Floats, Ints

POWER = 0.8


def surely_above(low: Floats, high: Floats) -> bool:
    """Whether the draws of `low` are above those of `high`, beyond a tie."""
    swapped = np.mean(high > low + EQUAL_WITHIN) + np.mean(high >= low - EQUAL_WITHIN)
    return bool(swapped / 2 <= TIED_ABOVE)


def more_queries(differences: Floats) -> int | None:
    """How many more would give a tie a `POWER` chance of breaking, if the difference is as seen.

    Rounded up to two figures, since the difference itself is so uncertain.
    """
    count, mean = len(differences), abs(differences.mean())
    if count < 2 or mean <= EQUAL_WITHIN:
        return None
    z = NormalDist().inv_cdf(1 - TIED_ABOVE) + NormalDist().inv_cdf(POWER)
    needed = max(math.ceil((z * differences.std(ddof=1) / mean) ** 2), FEWEST_QUERIES)
    more = max(needed - count, 1)
    step: int = 10 ** max(len(str(more)) - 2, 0)
    return math.ceil(more / step) * step


def middles(low: Floats, high: Floats) -> Floats:
    """What systems are ordered by, rounded so that equal scores are equal."""
    middle: Floats = np.round((low + high).mean(axis=1), 10) / 2
    return middle


def best_first(low: Floats, high: Floats) -> Ints:
    return np.argsort(-middles(low, high), kind="stable")
