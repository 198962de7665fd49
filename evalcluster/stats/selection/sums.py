"""How unsure the model is of a weighted sum of grades, such as one system's lead over another."""

from dataclasses import dataclass

import numpy as np

from evalcluster.stats.rankings import Ints
from evalcluster.stats.selection.features import Features
from evalcluster.stats.selection.regression import Regression
from evalcluster.stats.selection.score_estimate import Reals


@dataclass(frozen=True)
class Sums:
    """Weighted sums of the unjudged pairs' worths, in units of their noise; a column for each."""

    pairs: Ints  # those that can have a weight, in order
    features: Features  # theirs
    weights: Reals  # pairs × sums
    own: Reals  # queries × width × sums: their covariance with each query's own weights
    shared: Reals  # what they hold of each shared weight
    of_ideal: Reals  # queries × sums: the variance that is due to ideal DCG
    doubt: Reals  # for every pair, its share of its query's `of_ideal`
    variance: Reals

    @classmethod
    def of(
        cls,
        model: Regression,
        pairs: Ints,
        features: Features,
        weights: Reals,
        of_ideal: Reals,
        doubt: Reals,
    ) -> "Sums":
        loads, count = features.own.T @ weights, weights.shape[1]
        own = model.covariance @ loads.reshape(-1, features.width, count)
        explained = model.weights.reshape(len(loads), -1).T @ loads
        shared = features.shared.T @ weights - explained[:-1]
        variance = (
            np.einsum("ij,ij->j", weights, weights)
            + np.einsum("ij,ij->j", loads, own.reshape(loads.shape))
            + np.einsum("ij,ij->j", shared, model.shared_covariance(len(shared)) @ shared)
            + of_ideal.sum(axis=0)
        )
        return cls(pairs, features, weights, own, shared, of_ideal, doubt, variance.clip(0))

    def weights_of(self, pairs: Ints) -> Reals:
        rows = np.searchsorted(self.pairs, pairs).clip(max=len(self.pairs) - 1)
        weights: Reals = self.weights[rows] * (self.pairs[rows] == pairs)[:, None]
        return weights
