"""A power analysis: how many more queries it would take to break a tie."""

import math
from statistics import NormalDist

from evalcluster.stats.bootstrap import EQUAL_WITHIN, FEWEST_QUERIES, TIED_ABOVE
from evalcluster.stats.rankings import Floats

# The chance of breaking the tie that the larger set of queries should give.
POWER = 0.8


def more_queries(differences: Floats) -> int | None:
    """Returns how many more queries would break a tie with probability `POWER`.

    `differences` has the difference between two systems' scores on each query. The answer assumes
    that the true difference is the one seen. That is so uncertain that the answer is rounded up to
    two significant figures. It is None if there is no difference, or only one query.
    """
    queries = len(differences)
    mean_difference = abs(differences.mean())
    if queries < 2 or mean_difference <= EQUAL_WITHIN:
        return None
    z = NormalDist().inv_cdf(1 - TIED_ABOVE) + NormalDist().inv_cdf(POWER)
    needed = max(math.ceil((z * differences.std(ddof=1) / mean_difference) ** 2), FEWEST_QUERIES)
    return _round_up_to_two_figures(max(needed - queries, 1))


def _round_up_to_two_figures(number: int) -> int:
    step: int = 10 ** max(len(str(number)) - 2, 0)
    return math.ceil(number / step) * step
