"""How far two judges agree, on pairs and on systems. What is undefined comes back as NaN."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit  # scipy.stats takes a second to import

from evalcluster.stats.rankings import Floats, Ints


class Figure(NamedTuple):
    value: float
    error: float  # the standard error, from leaving out one query at a time
    interval: tuple[float, float]  # 95%


def confusions(ours: Floats, theirs: Floats, query: Ints, grades: Floats) -> Floats:
    """For each query that occurs, counts of our grade × theirs. `grades` lists all, rising."""
    _, group = np.unique(query, return_inverse=True)
    counts = np.zeros((group.max(initial=-1) + 1, len(grades), len(grades)))
    np.add.at(counts, (group, np.searchsorted(grades, ours), np.searchsorted(grades, theirs)), 1)
    return counts


def exact(confusion: Floats) -> float:
    return _ratio(np.trace(confusion), confusion.sum())


def shift(confusion: Floats) -> float:
    """The share of pairs that they grade higher, less the share that they grade lower."""
    return _ratio(np.triu(confusion, 1).sum() - np.tril(confusion, -1).sum(), confusion.sum())


def kappa(confusion: Floats, penalties: Floats | None = None) -> float:
    """Cohen's; weighted, if `penalties` says how bad each disagreement is."""
    penalties = 1 - np.eye(len(confusion)) if penalties is None else penalties
    by_chance = np.outer(confusion.sum(axis=1), confusion.sum(axis=0))
    return 1 - _ratio(
        (penalties * confusion).sum() * confusion.sum(), (penalties * by_chance).sum()
    )


def weighted_kappa(confusion: Floats, grades: Floats) -> float:
    """With quadratic weights."""
    return kappa(confusion, np.subtract.outer(grades, grades) ** 2)


def grade_rho(confusion: Floats) -> float:
    """Spearman's, with equal grades at their middle rank."""
    margins = confusion.sum(axis=1), confusion.sum(axis=0)
    ours, theirs = (np.cumsum(count) - count / 2 - count.sum() / 2 for count in margins)
    return _ratio(
        ours @ confusion @ theirs, np.sqrt(margins[0] @ ours**2 * (margins[1] @ theirs**2))
    )


def rho(scores: Floats) -> float:
    """Spearman's between two leaderboards: 2 × systems."""
    return _cosine(*_signs(scores).sum(axis=2))  # those sums are twice the ranks, centred


def tau(scores: Floats) -> float:
    """Kendall's tau-b."""
    return _cosine(*_signs(scores).reshape(2, -1))


def _signs(scores: Floats) -> Floats:
    """For each side, whether each system is above or below each other."""
    scores = np.round(scores, 10)
    return np.sign(scores[:, :, None] - scores[:, None, :])


def _cosine(ours: Floats, theirs: Floats) -> float:
    return _ratio(float(ours @ theirs), float(np.sqrt((ours @ ours) * (theirs @ theirs))))


def _ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else np.nan


def over_queries(statistic: Callable[[Floats], float], per_query: Floats) -> Figure:
    """A statistic of the sum over queries, by the jackknife: a query's pairs move together."""
    count, total = len(per_query), per_query.sum(axis=0)
    value = statistic(total)
    if count < 2:
        return Figure(value, np.nan, (np.nan, np.nan))
    error = float(np.std([statistic(total - own) for own in per_query]) * np.sqrt(count - 1))
    reach = float(stdtrit(count - 1, 0.975)) * error
    low, high = np.clip([value - reach, value + reach], -1, 1).tolist()
    return Figure(value, error, (low, high))
