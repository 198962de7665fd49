"""Prediction-powered inference: corrects one judge's scores with another's on a sample of queries.

The proxy judge has scored every query. The reference judge, often a person, has scored a random
sample of them. The estimate is of the mean that the reference would give on all of these queries.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from evalcluster.stats.rankings import Floats, Ints

# The fewest sampled queries from which a correction is made.
SMALLEST_SAMPLE = 5
# A sum of squares up to this size is rounding error: the scores are all the same.
_NO_VARIATION = 1e-12


class Corrected(NamedTuple):
    """An estimate for each row of scores, with the ends of its 95% confidence interval."""

    value: Floats
    low: Floats
    high: Floats


def correct(proxy: Floats, reference: Floats, sample: Ints) -> Corrected:
    """Estimates each row's mean reference score over all queries.

    `proxy` is rows × all queries, and `reference` is rows × the queries whose indices are in
    `sample`. A row holds one system's scores, or the differences between two systems' scores.
    """
    queries = proxy.shape[1]
    sample_size = len(sample)
    slope = _proxy_slope(proxy[:, sample], reference)
    residuals = reference - slope * proxy[:, sample]
    estimate = slope * proxy.mean(axis=1) + residuals.mean(axis=1)
    if sample_size == queries:
        return Corrected(estimate, estimate, estimate)

    row_variance = residuals.var(axis=1, ddof=1)
    # A sample that missed a row's large residuals also makes them look rare, which is why plain t
    # intervals cover only 92-94%. Other rows will have seen some, so a small variance is moved
    # halfway to the mean of all rows' variances.
    variance = np.maximum(row_variance, (row_variance + row_variance.mean()) / 2)
    # Where the judges mostly agree exactly, as on Success, the sample may hold no disagreement at
    # all. Allow for one that is as large as a score can be.
    agreeing_share = np.isclose(reference, proxy[:, sample]).mean()
    largest_score = max(np.abs(proxy).max(), 1)
    variance = np.maximum(variance, (agreeing_share * largest_score) ** 2 / sample_size)

    finite_population_correction = 1 - sample_size / queries
    standard_error = np.sqrt(variance / sample_size * finite_population_correction)
    margin = stdtrit(sample_size - 2, 0.975) * standard_error
    return Corrected(estimate, estimate - margin, estimate + margin)


def _proxy_slope(proxy: Floats, reference: Floats) -> float:
    """Returns the least-squares slope of reference on proxy scores, clipped to [0, 1].

    Both are rows × sampled queries. The slope says how far to trust the proxy. All rows share it,
    since a few queries are too few to fit one for each. At 0 the estimate is the sample's own mean,
    so a useless proxy does no harm.
    """
    x = proxy - proxy.mean(axis=1, keepdims=True)
    y = reference - reference.mean(axis=1, keepdims=True)
    sum_of_squares = (x * x).sum()
    if sum_of_squares > _NO_VARIATION:
        return float(np.clip((x * y).sum() / sum_of_squares, 0, 1))
    return 1.0
