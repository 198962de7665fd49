"""What the grades at hand say about the others."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from evalcluster.stats.rankings import Ints
from evalcluster.stats.selection.features import Features
from evalcluster.stats.selection.regression import Regression
from evalcluster.stats.selection.score_estimate import Flags, Reals

# The noise is taken for large until the grades show otherwise.
_PRIOR_NOISE, _PRIOR_PAIRS = 0.1, 10
# Grades vary less near the ends of the scale, but no pair is taken for certain.
_LEAST_VARIANCE = 0.3
_AT_ONCE = 200_000


@dataclass(frozen=True)
class Prediction:
    """For each pair. Worths run from 0 to 1, and those of judged pairs are certain."""

    known: Flags
    worth: Reals
    noise: Reals  # the deviation that no other pair's grade can explain
    reaches: Reals  # levels × pairs: the chance of each worth above the lowest, or a higher one
    sway: Reals  # how far such a chance's log-odds may move with the rest of its query


class GradeModel:
    """Grades are only ever added, and a prediction does not depend on their order."""

    def __init__(self, features: Features, queries: int, levels: Reals) -> None:
        self.features, self.levels = features, levels
        self.regression = Regression.prior(queries, features.width, features.shared.shape[1] + 1)
        self.leverage = np.add.reduceat(features.own.data**2, features.own.indptr[:-1])
        self._known = np.zeros(len(features.query), bool)

    def predict(self, worth: Reals) -> Prediction:
        """`worth` is NaN where a pair has no grade."""
        known, steps = ~np.isnan(worth), np.diff(self.levels)
        self._learn(worth, np.flatnonzero(known & ~self._known))
        self._known = known
        mean, noise = self._fit(known)
        # A judged pair is predicted as if it were not, so that it shows how good predictions are.
        spread = np.where(known, 1 / (1 - self.leverage.clip(max=0.99)), 1 + self.leverage)
        mean = np.where(known, worth - (worth - mean) * spread, mean).astype(np.float32)
        slope = (1.7 / np.sqrt(noise * spread)).astype(np.float32)
        reached = ((worth[known] - self.levels[:-1, None]) / steps[:, None]).clip(0, 1)
        cuts, sharpness = self._calibration(mean[known], slope[known], reached)
        slope *= sharpness
        reaches = expit((mean - cuts) * slope)
        # A low prediction earns no trust, or a few unlucky grades would write a system off.
        chances = np.maximum(reaches, expit((0.5 - cuts) * slope))
        variance = np.diff(self.levels**2) @ chances - (steps @ chances) ** 2
        shape = _LEAST_VARIANCE + variance / (noise * spread)
        errors = ((worth - mean) ** 2 / (spread * shape))[known].sum()
        scale = (errors + _PRIOR_NOISE * _PRIOR_PAIRS) / (known.sum() + _PRIOR_PAIRS)
        reaches[:, known] = reached
        return Prediction(
            known=known,
            worth=np.where(known, worth, mean),
            noise=np.where(known, 0, np.sqrt(scale * shape)),
            reaches=reaches,
            sway=slope * np.sqrt(0.5 * noise * self.leverage.clip(0)),
        )

    def _learn(self, worth: Reals, new: Ints) -> None:
        for pairs in _chunks(new):
            rows = self.features[pairs]
            columns = np.hstack([rows.shared.toarray(), worth[pairs, None] - 0.5], dtype=np.float32)
            self.regression.observe(rows.query, rows.own_rows(), columns)
        query = self.features.query
        for pairs in _chunks(np.flatnonzero(np.isin(query, query[new], kind="table"))):
            self.leverage[pairs] = self.regression.leverage(self.features[pairs])

    def _fit(self, known: Flags) -> tuple[Reals, float]:
        features, moments = self.features, self.regression.moments
        shared = self.regression.shared_covariance(len(moments) - 1) @ moments[:-1, -1]
        errors = moments[-1, -1] - shared @ moments[:-1, -1]
        noise = (errors + _PRIOR_NOISE * _PRIOR_PAIRS) / (known.sum() + _PRIOR_PAIRS)
        mix = np.append(-shared, 1).astype(np.float32)
        own = self.regression.weights.reshape(-1, len(mix)) @ mix
        return 0.5 - features.shared @ mix[:-1] + features.own @ own, noise

    def _calibration(self, mean: Reals, slope: Reals, reached: Reals) -> tuple[Reals, float]:
        """The mean at which each level is as likely reached as not, and a factor for how sharply
        the chance rises there: a logistic regression on the judged pairs."""
        middles = (self.levels[1:] + self.levels[:-1]) / 2
        terms = np.stack([np.outer(level, -slope) for level in np.eye(len(middles))], axis=2)
        terms = np.dstack([terms, np.broadcast_to(mean * slope, reached.shape)])
        terms = terms.reshape(-1, len(middles) + 1)
        prior, firmness = np.append(middles, 1), 10 * np.eye(len(middles) + 1)
        weights = prior.copy()
        for _ in range(8):
            chance = expit(terms @ weights)
            pull = (reached.ravel() - chance) @ terms - firmness @ (weights - prior)
            step = np.linalg.solve((terms.T * chance * (1 - chance)) @ terms + firmness, pull)
            weights += step / max(1, 4 * np.abs(step).max())
        sharpness = max(float(weights[-1]), 0.3)
        cuts = np.maximum.accumulate(weights[:-1] / sharpness)
        return cuts.astype(np.float32)[:, None], sharpness


def _chunks(pairs: Ints) -> list[Ints]:
    return [pairs[start : start + _AT_ONCE] for start in range(0, len(pairs), _AT_ONCE)]
