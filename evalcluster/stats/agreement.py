"""How far two judges agree, on the grades of pairs and on the order of systems.

A `confusion` matrix is grades × grades, with the first judge's grade as the row and the second's as
the column. A statistic that is undefined for its data comes back as NaN.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit  # Student's t quantile; scipy.stats takes a second to import

from evalcluster.stats.rankings import Floats, Ints


class JackknifeEstimate(NamedTuple):
    """A statistic with its uncertainty."""

    value: float
    error: float  # the jackknife standard error, from leaving out one query at a time
    interval: tuple[float, float]  # the 95% confidence interval


def confusions(first: Floats, second: Floats, query: Ints, grades: Floats) -> Floats:
    """Returns a confusion matrix for each query that occurs: queries × grades × grades.

    `first`, `second` and `query` have an entry for each pair: its two grades, and its query.
    `grades` lists every possible grade, in ascending order.
    """
    _, query_index = np.unique(query, return_inverse=True)
    counts = np.zeros((query_index.max(initial=-1) + 1, len(grades), len(grades)))
    cells = (query_index, np.searchsorted(grades, first), np.searchsorted(grades, second))
    np.add.at(counts, cells, 1)
    return counts


def exact(confusion: Floats) -> float:
    """Returns the share of pairs to which both judges give the same grade."""
    return _ratio(np.trace(confusion), confusion.sum())


def shift(confusion: Floats) -> float:
    """Returns the share of pairs that the second judge grades higher, minus the share lower."""
    return _ratio(np.triu(confusion, 1).sum() - np.tril(confusion, -1).sum(), confusion.sum())


def kappa(confusion: Floats, penalties: Floats | None = None) -> float:
    """Returns Cohen's kappa.

    It is weighted if `penalties` (grades × grades) says how bad each kind of disagreement is.
    """
    if penalties is None:
        penalties = 1 - np.eye(len(confusion))
    by_chance = np.outer(confusion.sum(axis=1), confusion.sum(axis=0))
    observed_penalty = (penalties * confusion).sum() * confusion.sum()
    expected_penalty = (penalties * by_chance).sum()
    return 1 - _ratio(observed_penalty, expected_penalty)


def weighted_kappa(confusion: Floats, grades: Floats) -> float:
    """Returns Cohen's kappa with quadratic weights."""
    return kappa(confusion, np.subtract.outer(grades, grades) ** 2)


def grade_rho(confusion: Floats) -> float:
    """Returns Spearman's rho between the two judges' grades."""
    first_counts = confusion.sum(axis=1)
    second_counts = confusion.sum(axis=0)
    first_ranks = _centred_midranks(first_counts)
    second_ranks = _centred_midranks(second_counts)
    first_squares = first_counts @ first_ranks**2
    second_squares = second_counts @ second_ranks**2
    products = float(first_ranks @ confusion @ second_ranks)
    return _ratio(products, np.sqrt(first_squares * second_squares))


def _centred_midranks(counts: Floats) -> Floats:
    """Returns each grade's rank minus the mean rank. Pairs of one grade share their middle rank."""
    ranks: Floats = np.cumsum(counts) - counts / 2 - counts.sum() / 2
    return ranks


def rho(scores: Floats) -> float:
    """Returns Spearman's rho between two leaderboards' scores (2 × systems)."""
    first, second = _pairwise_signs(scores).sum(axis=2)  # these sums are twice the centred ranks
    return _cosine(first, second)


def tau(scores: Floats) -> float:
    """Returns Kendall's tau-b between two leaderboards' scores (2 × systems)."""
    first, second = _pairwise_signs(scores).reshape(2, -1)
    return _cosine(first, second)


def _pairwise_signs(scores: Floats) -> Floats:
    """Returns 1, 0 or -1 for each system above, level with or below each: 2 × systems × systems."""
    scores = np.round(scores, 10)  # so that equal scores compare as equal
    return np.sign(scores[:, :, None] - scores[:, None, :])


def _cosine(first: Floats, second: Floats) -> float:
    return _ratio(float(first @ second), float(np.sqrt((first @ first) * (second @ second))))


def _ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else np.nan


def jackknife(statistic: Callable[[Floats], float], per_query: Floats) -> JackknifeEstimate:
    """Returns `statistic` of the sum over the first axis (queries), with a jackknife interval.

    Whole queries are left out, not single pairs, because a query's pairs are not independent. The
    interval is clipped to [-1, 1], the range of every statistic in this module.
    """
    queries = len(per_query)
    total = per_query.sum(axis=0)
    estimate = statistic(total)
    if queries < 2:
        return JackknifeEstimate(estimate, np.nan, (np.nan, np.nan))
    leave_one_out = [statistic(total - one_query) for one_query in per_query]
    standard_error = float(np.std(leave_one_out) * np.sqrt(queries - 1))
    margin = float(stdtrit(queries - 1, 0.975)) * standard_error
    low, high = np.clip([estimate - margin, estimate + margin], -1, 1).tolist()
    return JackknifeEstimate(estimate, standard_error, (low, high))
