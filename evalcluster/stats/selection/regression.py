"""A Bayesian regression with weights shared by all queries, and each query's own on top.

The queries' own weights are integrated out one pair at a time, by a Kalman filter for each query.
What is left of the pairs is an ordinary ridge regression for the shared weights.
"""

from dataclasses import dataclass

import numpy as np

from evalcluster.stats.rankings import Ints, places
from evalcluster.stats.selection.features import Features
from evalcluster.stats.selection.score_estimate import Reals


@dataclass
class Regression:
    """Its columns are the shared features, then any targets. The noise has variance 1."""

    covariance: Reals  # queries × width × width: of each query's own weights
    weights: Reals  # queries × width × columns: those that best explain each column
    moments: Reals  # columns × columns: the products of what they leave unexplained

    @classmethod
    def prior(cls, queries: int, width: int, columns: int) -> "Regression":
        covariance = np.tile(np.eye(width, dtype=np.float32), (queries, 1, 1))
        weights = np.zeros((queries, width, columns), np.float32)
        return cls(covariance, weights, np.zeros((columns, columns)))

    def shared_covariance(self, shared: int) -> Reals:
        return np.linalg.inv(self.moments[:shared, :shared] + np.eye(shared))

    def leverage(self, pairs: Features) -> Reals:
        """The variance that its query's weights give each pair."""
        spread = pairs.own @ self.covariance.reshape(-1, pairs.width)
        leverage: Reals = np.einsum("ij,ij->i", spread, pairs.own_rows())
        return leverage

    def unexplained(self, pairs: Features, columns: Reals) -> Reals:
        rest: Reals = columns - pairs.own @ self.weights.reshape(-1, columns.shape[1])
        return rest

    def observe(self, query: Ints, own: Reals, columns: Reals) -> None:
        """Takes pairs in order of query: their own features, and their columns."""
        turn = places(query)
        for number in range(1, turn.max(initial=0) + 1):
            now = np.flatnonzero(turn == number)  # at most one pair of each query
            at, row = query[now], own[now, None, :]
            covariance, weights = self.covariance[at], self.weights[at]
            gain = row @ covariance
            error = np.sqrt(1 + (gain * row).sum(axis=2, keepdims=True))
            gain, rest = gain / error, (columns[now, None, :] - row @ weights) / error
            self.covariance[at] = covariance - gain.mT * gain
            self.weights[at] = weights + gain.mT * rest
            rest = rest[:, 0].astype(np.float64)
            self.moments += rest.T @ rest
