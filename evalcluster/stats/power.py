"""How many queries it would take to break a tie."""

import math
from statistics import NormalDist

from evalcluster.stats.bootstrap import EQUAL_WITHIN, FEWEST_QUERIES, TIED_ABOVE
from evalcluster.stats.rankings import Floats

POWER = 0.8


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
