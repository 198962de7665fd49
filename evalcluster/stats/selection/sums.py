"""The posterior variance of weighted sums of grades, such as one system's lead over another."""

from dataclasses import dataclass

import numpy as np

from evalcluster.stats.rankings import Ints
from evalcluster.stats.selection.features import Features
from evalcluster.stats.selection.regression import Regression
from evalcluster.stats.selection.score_estimate import Reals


@dataclass(frozen=True)
class WeightedSums:
    """Several weighted sums of the unjudged pairs' values, each value in units of its noise."""

    pairs: Ints  # the pairs that can have a weight, in ascending order
    features: Features  # the features of those pairs
    weights: Reals  # pairs × sums
    query_covariance: Reals  # queries × width × sums: each sum's covariance with per-query weights
    shared_loadings: Reals  # shared weights × sums: how much each sum depends on each
    ideal_variance: Reals  # queries × sums: the variance that is due to ideal DCG
    ideal_share: Reals  # for every pair of the pool, its share of its query's `ideal_variance`
    variance: Reals  # of each sum

    @classmethod
    def of(
        cls,
        regression: Regression,
        pairs: Ints,
        features: Features,
        weights: Reals,
        ideal_variance: Reals,
        ideal_share: Reals,
    ) -> "WeightedSums":
        """Computes the sums' variances: from noise, per-query and shared weights, and ideal DCG."""
        count = weights.shape[1]
        loadings = features.per_query.T @ weights
        query_covariance = regression.covariance @ loadings.reshape(-1, features.width, count)
        explained = regression.weights.reshape(len(loadings), -1).T @ loadings
        shared = features.shared.T @ weights - explained[:-1]
        variance = (
            np.einsum("ij,ij->j", weights, weights)
            + np.einsum("ij,ij->j", loadings, query_covariance.reshape(loadings.shape))
            + np.einsum("ij,ij->j", shared, regression.shared_covariance(len(shared)) @ shared)
            + ideal_variance.sum(axis=0)
        )
        return cls(
            pairs=pairs,
            features=features,
            weights=weights,
            query_covariance=query_covariance,
            shared_loadings=shared,
            ideal_variance=ideal_variance,
            ideal_share=ideal_share,
            variance=variance.clip(0),
        )

    def weights_of(self, pairs: Ints) -> Reals:
        """Returns the weights of any pairs (pairs × sums), with 0 for those that have none."""
        rows = np.searchsorted(self.pairs, pairs).clip(max=len(self.pairs) - 1)
        weights: Reals = self.weights[rows] * (self.pairs[rows] == pairs)[:, None]
        return weights
