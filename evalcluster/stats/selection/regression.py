"""A Bayesian linear regression with weights shared by all queries, and per-query weights on top.

The per-query weights are integrated out one pair at a time, by a Kalman filter for each query. The
residuals then make an ordinary ridge regression for the shared weights.
"""

from dataclasses import dataclass

import numpy as np

from evalcluster.stats.rankings import positions_in_group
from evalcluster.stats.selection.features import Features
from evalcluster.stats.selection.score_estimate import Reals


@dataclass
class Regression:
    """The posterior, for noise of variance 1. Columns are the shared features, then targets."""

    covariance: Reals  # queries × width × width: the covariance of each query's weights
    weights: Reals  # queries × width × columns: the per-query weights that best explain each column
    moments: Reals  # columns × columns: the sums of products of the columns' residuals

    @classmethod
    def prior(cls, queries: int, width: int, columns: int) -> "Regression":
        """Returns the regression before any pair is observed."""
        covariance = np.tile(np.eye(width, dtype=np.float32), (queries, 1, 1))
        weights = np.zeros((queries, width, columns), np.float32)
        return cls(covariance, weights, np.zeros((columns, columns)))

    def shared_covariance(self, count: int) -> Reals:
        """Returns the posterior covariance of the shared weights, of which there are `count`."""
        return np.linalg.inv(self.moments[:count, :count] + np.eye(count))

    def leverage(self, features: Features) -> Reals:
        """Returns the variance of each pair's prediction that is due to its query's weights."""
        projected = features.per_query @ self.covariance.reshape(-1, features.width)
        leverage: Reals = np.einsum("ij,ij->i", projected, features.per_query_rows())
        return leverage

    def residuals(self, features: Features, columns: Reals) -> Reals:
        """Returns what the per-query weights leave unexplained of `columns` (pairs × columns)."""
        residuals: Reals = columns - features.per_query @ self.weights.reshape(-1, columns.shape[1])
        return residuals

    def observe(self, features: Features, columns: Reals) -> None:
        """Updates the posterior with pairs, sorted by query. `columns` is pairs × columns."""
        rows = features.per_query_rows()
        position = positions_in_group(features.query)
        for step in range(1, position.max(initial=0) + 1):
            pairs = np.flatnonzero(position == step)  # at most one of each query
            queries = features.query[pairs]
            row = rows[pairs, None, :]
            covariance = self.covariance[queries]
            weights = self.weights[queries]
            gain = row @ covariance
            deviation = np.sqrt(1 + (gain * row).sum(axis=2, keepdims=True))
            gain = gain / deviation
            residual = (columns[pairs, None, :] - row @ weights) / deviation
            self.covariance[queries] = covariance - gain.mT * gain
            self.weights[queries] = weights + gain.mT * residual
            residual = residual[:, 0].astype(np.float64)
            self.moments += residual.T @ residual
