"""Estimates ideal DCG from how many of a query's pairs are expected to reach each level of gain."""

from dataclasses import dataclass

import numpy as np

from evalcluster.stats.rankings import Ints, Rankings
from evalcluster.stats.selection.grades import Prediction
from evalcluster.stats.selection.score_estimate import Reals

# Gauss-Hermite quadrature: three weighted points that stand for a standard normal distribution.
_POINTS = np.sqrt(3) * np.array([[-1], [0], [1]])
_POINT_WEIGHTS = np.array([1, 4, 1]) / 6
# The model may overrate the odds of reaching a level by this factor, at one standard deviation.
_ODDS_ERROR = 3


@dataclass(frozen=True)
class IdealEstimate:
    """The estimate of each query's ideal DCG."""

    value: Reals
    relative_variance: Reals  # the variance over the value's square
    variance_share: Reals  # for each pair, its share of its query's variance


class IdealModel:
    """Estimates ideal DCG. Each pair counts `copies` times, and the `levels` of gain ascend."""

    def __init__(self, rankings: Rankings, copies: Ints, levels: Reals, cutoff: int | None) -> None:
        self._rankings = rankings
        self._copies = copies
        self._levels = levels
        self._pool_sizes = rankings.per_query(copies.astype(np.float64))
        self._depths = np.arange(int(min(cutoff or np.inf, self._pool_sizes.max())) + 1)
        self._dcg_by_depth = np.append(0, np.cumsum(1 / np.log2(self._depths[1:] + 1)))

    def _sum_per_query(self, values: Reals) -> Reals:
        return self._rankings.per_query(values * self._copies)

    def _unit_dcg(self, counts: Reals) -> Reals:
        """Returns the DCG of lists that begin with `counts` results of gain 1."""
        dcg: Reals = np.interp(counts, self._depths, self._dcg_by_depth)
        return dcg

    def estimate(self, prediction: Prediction, *, if_overrated: bool = False) -> IdealEstimate:
        """Returns the estimate; `if_overrated`, as if the model overrated every unjudged pair."""
        levels = self._levels
        is_judged = prediction.is_judged
        ideal = levels[0] * self._unit_dcg(self._pool_sizes)  # becomes points × queries
        variance_share = np.zeros(len(is_judged))
        for step, chance in zip(np.diff(levels), prediction.at_least, strict=True):
            if if_overrated:
                chance = np.where(is_judged, chance, chance / (chance + _ODDS_ERROR * (1 - chance)))
            variance = np.where(is_judged, 0, (chance * (1 - chance)).clip(1e-6))
            independent_variance = self._sum_per_query(variance * self._copies)
            common_deviation = self._sum_per_query(variance * prediction.query_deviation)
            deviation = np.sqrt(independent_variance + common_deviation**2)
            if if_overrated:
                deviation = np.zeros_like(deviation)
            counts = np.maximum(
                self._sum_per_query(chance) + _POINTS * deviation,
                self._sum_per_query(chance * is_judged),
            )
            ideal = ideal + step * self._unit_dcg(counts)
            variance_share += step * variance
        ideal = np.maximum(ideal, self._lower_limit(prediction))
        value = _POINT_WEIGHTS @ ideal
        query_totals = self._rankings.per_query(variance_share).clip(1e-30)
        variance_share /= query_totals[self._rankings.pair_query]
        return IdealEstimate(value, _POINT_WEIGHTS @ (ideal / value - 1) ** 2, variance_share)

    def _lower_limit(self, prediction: Prediction) -> Reals:
        """Returns the lowest ideal DCG to assume for each query.

        A query on which any system scores has at least one relevant document. Where none has been
        found yet, the limit is therefore the typical gain of one.
        """
        is_judged = prediction.is_judged
        judged_per_level = -np.diff(prediction.at_least @ is_judged.astype(np.float32), append=0)
        typical_gain = np.average(self._levels[1:], weights=judged_per_level.clip(0) + 0.1)
        has_relevant = self._sum_per_query(prediction.value * is_judged) > 0
        return np.where(has_relevant | (self._levels[0] > 0), 1e-9, typical_gain)
