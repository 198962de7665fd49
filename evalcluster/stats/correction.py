"""Prediction-powered inference: one judge's scores on all queries, corrected by another's on a few.

The estimate is of what the other judge would give on all of these same queries.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from evalcluster.stats.rankings import Floats, Ints

SMALLEST_SAMPLE = 5


class Corrected(NamedTuple):
    value: Floats
    low: Floats
    high: Floats


def weight(known: Floats, sampled: Floats) -> float:
    """How far to trust the known scores: one slope for all systems, since a few queries cannot fix
    one for each. At 0 the estimate is the sample's own mean, so a useless judge does no harm."""
    x, y = (scores - scores.mean(axis=1, keepdims=True) for scores in (known, sampled))
    return float(np.clip((x * y).sum() / (x * x).sum(), 0, 1)) if (x * x).sum() > 1e-12 else 1.0


def correct(known: Floats, sampled: Floats, sample: Ints) -> Corrected:
    """`known` is rows × all queries; `sampled` is rows × the queries at `sample`.

    A row is a system's scores, or the differences between two systems'.
    """
    queries, count = known.shape[1], len(sample)
    slope = weight(known[:, sample], sampled)
    errors = sampled - slope * known[:, sample]
    value = slope * known.mean(axis=1) + errors.mean(axis=1)
    if count == queries:
        return Corrected(value, value, value)
    own = errors.var(axis=1, ddof=1)
    # A sample that missed a row's large errors also makes them look rare, which is why plain t
    # intervals cover only 92-94%. The other rows have seen some.
    variance = np.maximum(own, (own + own.mean()) / 2)
    # Where judges mostly agree exactly, as on Success, the sample may hold no error at all. Allow
    # for one of full size.
    agreeing = np.isclose(sampled, known[:, sample]).mean()
    variance = np.maximum(variance, (agreeing * max(np.abs(known).max(), 1)) ** 2 / count)
    error = np.sqrt(variance / count * (1 - count / queries))
    reach = stdtrit(count - 2, 0.975) * error
    return Corrected(value, value - reach, value + reach)
