"""Predicts the grades of unjudged pairs from the grades so far.

A grade is handled as its value to the metric, scaled to run from 0 to 1. The `levels` are the
values that a grade can have, in ascending order.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from evalcluster.stats.rankings import Ints
from evalcluster.stats.selection.features import Features
from evalcluster.stats.selection.regression import Regression
from evalcluster.stats.selection.score_estimate import Flags, Reals

# The noise variance is taken to be large until the grades show otherwise. Its prior counts for as
# much as this many pairs.
_PRIOR_NOISE = 0.1
_PRIOR_PAIRS = 10
# Grades vary less near the ends of the scale, but no unjudged pair is taken to be certain.
_MIN_RELATIVE_VARIANCE = 0.3
# With this factor, the logistic function is close to the normal distribution function.
_PROBIT_TO_LOGIT = 1.7
_NEWTON_STEPS = 8
_PAIRS_PER_CHUNK = 200_000


@dataclass(frozen=True)
class Prediction:
    """What the model expects of each pair. The values of judged pairs are certain."""

    is_judged: Flags
    value: Reals
    noise: Reals  # the standard deviation that no other pair's grade can explain
    # (levels - 1) × pairs: for each level above the lowest, the probability of at least that level.
    at_least: Reals
    # How far the log-odds of those probabilities may move together with the rest of the query.
    query_deviation: Reals


class GradeModel:
    """A regression of grades on features.

    Grades are only ever added, and a prediction does not depend on the order in which they came.
    """

    def __init__(self, features: Features, queries: int, levels: Reals) -> None:
        self.features = features
        self.levels = levels
        self.regression = Regression.prior(queries, features.width, features.shared.shape[1] + 1)
        self.leverage = np.add.reduceat(features.per_query.data**2, features.per_query.indptr[:-1])
        self._is_observed = np.zeros(len(features.query), bool)

    def predict(self, values: Reals) -> Prediction:
        """Learns from the new grades, and predicts all pairs. `values` is NaN if unjudged."""
        is_judged = ~np.isnan(values)
        self._observe(values, np.flatnonzero(is_judged & ~self._is_observed))
        self._is_observed = is_judged
        mean, noise_variance = self._posterior_mean(is_judged)

        # A judged pair gets its leave-one-out prediction, which shows how good predictions are.
        inflation = np.where(is_judged, 1 / (1 - self.leverage.clip(max=0.99)), 1 + self.leverage)
        mean = np.where(is_judged, values - (values - mean) * inflation, mean).astype(np.float32)

        steps = np.diff(self.levels)
        slope = (_PROBIT_TO_LOGIT / np.sqrt(noise_variance * inflation)).astype(np.float32)
        observed = ((values[is_judged] - self.levels[:-1, None]) / steps[:, None]).clip(0, 1)
        thresholds, sharpness = self._calibrate(mean[is_judged], slope[is_judged], observed)
        slope *= sharpness
        at_least = expit((mean - thresholds) * slope)

        # A low prediction is not given a low variance, or a few unlucky grades would write a
        # system off.
        cautious = np.maximum(at_least, expit((0.5 - thresholds) * slope))
        variance = np.diff(self.levels**2) @ cautious - (steps @ cautious) ** 2
        relative_variance = _MIN_RELATIVE_VARIANCE + variance / (noise_variance * inflation)
        squared_error = ((values - mean) ** 2 / (inflation * relative_variance))[is_judged].sum()
        scale = _noise_variance(squared_error, is_judged)

        at_least[:, is_judged] = observed
        return Prediction(
            is_judged=is_judged,
            value=np.where(is_judged, values, mean),
            noise=np.where(is_judged, 0, np.sqrt(scale * relative_variance)),
            at_least=at_least,
            query_deviation=slope * np.sqrt(0.5 * noise_variance * self.leverage.clip(0)),
        )

    def _observe(self, values: Reals, new_pairs: Ints) -> None:
        """Adds newly judged pairs to the regression, and updates the leverages in their queries."""
        for pairs in _chunks(new_pairs):
            features = self.features[pairs]
            target = values[pairs, None] - 0.5
            columns = np.hstack([features.shared.toarray(), target], dtype=np.float32)
            self.regression.observe(features, columns)
        query = self.features.query
        for pairs in _chunks(np.flatnonzero(np.isin(query, query[new_pairs], kind="table"))):
            self.leverage[pairs] = self.regression.leverage(self.features[pairs])

    def _posterior_mean(self, is_judged: Flags) -> tuple[Reals, float]:
        """Returns each pair's predicted value, and the estimated variance of the noise."""
        moments = self.regression.moments  # the last row and column are the target's
        shared_weights = self.regression.shared_covariance(len(moments) - 1) @ moments[:-1, -1]
        squared_error = moments[-1, -1] - shared_weights @ moments[:-1, -1]
        # This combination of the columns is the target minus what the shared weights explain.
        combination = np.append(-shared_weights, 1).astype(np.float32)
        query_weights = self.regression.weights.reshape(-1, len(combination)) @ combination
        features = self.features
        mean = 0.5 - features.shared @ combination[:-1] + features.per_query @ query_weights
        return mean, _noise_variance(squared_error, is_judged)

    def _calibrate(self, mean: Reals, slope: Reals, observed: Reals) -> tuple[Reals, float]:
        """Fits a logistic regression of the levels that judged pairs reached on their predictions.

        Returns, for each level above the lowest, the predicted value at which a pair is as likely
        to reach it as not; and a factor for how sharply that probability rises.
        """
        midpoints = (self.levels[1:] + self.levels[:-1]) / 2
        design = np.stack([np.outer(level, -slope) for level in np.eye(len(midpoints))], axis=2)
        design = np.dstack([design, np.broadcast_to(mean * slope, observed.shape)])
        design = design.reshape(-1, len(midpoints) + 1)
        prior_mean = np.append(midpoints, 1)
        prior_precision = 10 * np.eye(len(midpoints) + 1)
        weights = prior_mean.copy()
        for _ in range(_NEWTON_STEPS):
            chance = expit(design @ weights)
            prior_gradient = prior_precision @ (weights - prior_mean)
            gradient = (observed.ravel() - chance) @ design - prior_gradient
            hessian = (design.T * chance * (1 - chance)) @ design + prior_precision
            step = np.linalg.solve(hessian, gradient)
            weights += step / max(1, 4 * np.abs(step).max())  # no weight moves by more than 1/4
        sharpness = max(float(weights[-1]), 0.3)
        thresholds = np.maximum.accumulate(weights[:-1] / sharpness)
        return thresholds.astype(np.float32)[:, None], sharpness


def _noise_variance(squared_error: float, is_judged: Flags) -> float:
    """Returns the judged pairs' mean squared error, shrunk towards the prior."""
    variance: float = (squared_error + _PRIOR_NOISE * _PRIOR_PAIRS) / (
        is_judged.sum() + _PRIOR_PAIRS
    )
    return variance


def _chunks(pairs: Ints) -> list[Ints]:
    starts = range(0, len(pairs), _PAIRS_PER_CHUNK)
    return [pairs[start : start + _PAIRS_PER_CHUNK] for start in starts]
