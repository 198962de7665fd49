"""Chooses the pairs to judge next: those that most lower the risk of a wrong decision.

How much a judgment lowers a variance does not depend on the grade that it gives. So a round is put
together on a copy of the model, a few pairs at a time, and pairs that would all say the same thing
are not all taken.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from evalcluster.stats.rankings import Ints
from evalcluster.stats.selection.grades import GradeModel
from evalcluster.stats.selection.regression import Regression
from evalcluster.stats.selection.schedule import RoundSize
from evalcluster.stats.selection.score_estimate import Reals, Round
from evalcluster.stats.selection.sums import WeightedSums

# Candidates are drawn at random, in proportion to their usefulness, so that no one kind of pair
# speaks for the rest. The best fifth of them is taken.
_CANDIDATES_PER_PICK = 5
# A round of the minimum size is chosen in this many steps.
_STEPS = 10
_MIN_VARIANCE = 1e-14


@dataclass(frozen=True)
class RiskTarget:
    """What a round sets out to achieve. The arrays have an entry for each sum."""

    margin: Reals
    optimistic_margin: Reals  # the margin that the round counts on
    risk: float

    def is_met(self, variance: Reals) -> bool:
        """Returns whether sums with these variances would keep the risk within the target."""
        return bool(ndtr(-self.optimistic_margin / np.sqrt(variance)).sum() <= self.risk)

    def priorities(self, variance: Reals) -> Reals:
        """Returns how much it helps to lower each variance: most where the risk is highest."""
        log_risks = log_ndtr(-self.margin / np.sqrt(variance))
        priorities = np.exp(log_risks - log_risks.max()).clip(1e-6) * variance.min() / variance
        return np.asarray(priorities, np.float32)


class _Lookahead:
    """A copy of the model as it will be once the pairs taken so far are judged.

    The sums are its regression's targets, and `variance` is what will be left of their variances.
    """

    def __init__(self, model: GradeModel, sums: WeightedSums) -> None:
        self._features = model.features
        self._sums = sums
        self._shared_count = shared = len(sums.shared_loadings)
        current = model.regression
        moments = np.pad(current.moments[:shared, :shared], (0, len(sums.variance)))
        moments[:shared, shared:] = sums.shared_loadings
        weights = np.concatenate([current.weights[:, :, :shared], sums.query_covariance], axis=2)
        self._regression = Regression(current.covariance.copy(), weights, moments)
        self._shared_covariance = self._regression.shared_covariance(shared)
        self._other_variance = sums.variance - self._variance_from_shared_weights()
        self.variance = sums.variance.clip(_MIN_VARIANCE)

    @property
    def _shared_loadings(self) -> Reals:
        return self._regression.moments[: self._shared_count, self._shared_count :]

    def _variance_from_shared_weights(self) -> Reals:
        loadings = self._shared_loadings
        variance: Reals = (loadings * (self._shared_covariance @ loadings)).sum(axis=0)
        return variance

    def set_candidates(self, pairs: Ints) -> None:
        """Sets the pairs that `gains` and `take` refer to."""
        sums = self._sums
        self._candidates = pairs
        self._rows = self._features[pairs]
        self._columns = np.hstack([self._rows.shared.toarray(), -sums.weights_of(pairs)])
        self._ideal_variance = sums.ideal_share[pairs, None] * sums.ideal_variance[self._rows.query]

    def gains(self, priorities: Reals) -> Reals:
        """Returns by how much judging each candidate would lower the variances, by priority."""
        regression = self._regression
        residuals = regression.residuals(self._rows, self._columns)
        shared, targets = np.hsplit(residuals, [self._shared_count])
        projected = shared @ self._shared_covariance.astype(np.float32)
        covariance = projected @ self._shared_loadings.astype(np.float32) - targets
        variance = 1 + regression.leverage(self._rows) + np.einsum("ij,ij->i", projected, shared)
        gains: Reals = covariance**2 @ priorities / variance + self._ideal_variance @ priorities
        return gains

    def take(self, chosen: Ints) -> None:
        """Updates the variances as if the candidates at these indices were judged."""
        chosen = chosen[np.argsort(self._candidates[chosen])]
        self._regression.observe(self._rows[chosen], self._columns[chosen])
        self._shared_covariance = self._regression.shared_covariance(self._shared_count)
        self._other_variance -= self._ideal_variance[chosen].sum(axis=0)
        explained = np.diag(self._regression.moments)[self._shared_count :]
        variance = self._other_variance - explained + self._variance_from_shared_weights()
        self.variance = variance.clip(_MIN_VARIANCE)


def pick_pairs(
    model: GradeModel, sums: WeightedSums, target: RiskTarget, size: RoundSize, round_: Round
) -> Ints:
    """Returns a round's pairs, chosen greedily until the target is met or the round is full."""
    lookahead = _Lookahead(model, sums)
    queue = _weighted_shuffle(model, sums, target.priorities(lookahead.variance), round_)
    maximum = min(size.maximum, len(queue))
    taken = 0
    candidates = 0  # how many pairs at the front of the queue are considered
    is_taken = np.zeros(len(queue), bool)
    while taken < maximum and (taken < size.minimum or not target.is_met(lookahead.variance)):
        size_so_far = max(size.minimum, taken)
        if candidates < min(_CANDIDATES_PER_PICK * size_so_far, len(queue)):
            candidates = min(_CANDIDATES_PER_PICK * max(size.minimum, taken * 4 // 3), len(queue))
            lookahead.set_candidates(queue[:candidates])
        gains = lookahead.gains(target.priorities(lookahead.variance))
        gains = np.where(is_taken[:candidates], -1, gains)
        count = min(size_so_far // _STEPS, maximum - taken)
        best = np.argpartition(-gains, count - 1)[:count]
        lookahead.take(best)
        is_taken[best] = True
        taken += count
    return queue[is_taken]


def _weighted_shuffle(
    model: GradeModel, sums: WeightedSums, priorities: Reals, round_: Round
) -> Ints:
    """Returns the open pairs that bear on the sums, in a random order that favours useful ones."""
    usefulness = sums.ideal_share * (sums.ideal_variance @ priorities)[model.features.query]
    query_covariance = sums.query_covariance.reshape(-1, len(priorities))
    covariance = sums.weights + sums.features.per_query @ query_covariance
    usefulness[sums.pairs] += covariance**2 @ priorities / (1 + model.leverage[sums.pairs])
    useful = np.flatnonzero(round_.open & (usefulness > 0))
    return useful[np.argsort(round_.random.exponential(size=len(useful)) / usefulness[useful])]
