"""Which pairs to judge next: those that most lower the risk of a wrong decision.

What a judgment takes off a variance does not depend on the grade. So a round is put together on a
copy of the model, a few pairs at a time, and pairs that would say the same thing are not all taken.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from evalcluster.stats.rankings import Ints
from evalcluster.stats.selection.grades import GradeModel
from evalcluster.stats.selection.regression import Regression
from evalcluster.stats.selection.schedule import Size
from evalcluster.stats.selection.score_estimate import Reals, Round
from evalcluster.stats.selection.sums import Sums

# Candidates are drawn by chance, in proportion to their use, so that no one kind of pair speaks
# for the rest. The best fifth of them is taken.
_CANDIDATES = 5
_STEPS = 10


@dataclass(frozen=True)
class Aim:
    """For each of the sums."""

    slack: Reals
    hoped: Reals  # the slack that the round counts on
    risk: float

    def is_met(self, variance: Reals) -> bool:
        return bool(ndtr(-self.hoped / np.sqrt(variance)).sum() <= self.risk)

    def urgency(self, variance: Reals) -> Reals:
        """What a unit of each variance is worth: most where the risk is highest."""
        risks = log_ndtr(-self.slack / np.sqrt(variance))
        urgency = np.exp(risks - risks.max()).clip(1e-6) * variance.min() / variance
        return np.asarray(urgency, np.float32)


class _Trial:
    """The model as it will be once the pairs taken so far are judged. The sums are its targets."""

    def __init__(self, model: GradeModel, sums: Sums) -> None:
        self._features, self._sums, now = model.features, sums, model.regression
        self._shared = shared = len(sums.shared)
        moments = np.pad(now.moments[:shared, :shared], (0, len(sums.variance)))
        moments[:shared, shared:] = sums.shared
        weights = np.concatenate([now.weights[:, :, :shared], sums.own], axis=2)
        self._regression = Regression(now.covariance.copy(), weights, moments)
        self._rest = sums.variance - self._through_shared()
        self.variance = sums.variance.clip(1e-14)

    def _through_shared(self) -> Reals:
        held = self._regression.moments[: self._shared, self._shared :]
        self._covariance = self._regression.shared_covariance(self._shared)
        variance: Reals = (held * (self._covariance @ held)).sum(axis=0)
        return variance

    def consider(self, pairs: Ints) -> None:
        self._pairs, self._rows = pairs, self._features[pairs]
        self._columns = np.hstack([self._rows.shared.toarray(), -self._sums.weights_of(pairs)])
        self._of_ideal = self._sums.doubt[pairs, None] * self._sums.of_ideal[self._rows.query]

    def gains(self, urgency: Reals) -> Reals:
        """Of judging each of the pairs considered."""
        regression = self._regression
        shared, own = np.hsplit(regression.unexplained(self._rows, self._columns), [self._shared])
        through = shared @ self._covariance.astype(np.float32)
        held = regression.moments[: self._shared, self._shared :].astype(np.float32)
        variance = 1 + regression.leverage(self._rows) + np.einsum("ij,ij->i", through, shared)
        gains: Reals = (through @ held - own) ** 2 @ urgency / variance + self._of_ideal @ urgency
        return gains

    def take(self, places: Ints) -> None:
        places = places[np.argsort(self._pairs[places])]
        rows = self._rows[places]
        self._regression.observe(rows.query, rows.own_rows(), self._columns[places])
        self._rest -= self._of_ideal[places].sum(axis=0)
        learnt = np.diag(self._regression.moments)[self._shared :]
        self.variance = (self._rest - learnt + self._through_shared()).clip(1e-14)


def pick(model: GradeModel, sums: Sums, aim: Aim, size: Size, round_: Round) -> Ints:
    trial = _Trial(model, sums)
    order = _drawn(model, sums, aim.urgency(trial.variance), round_)
    most, taken, considered = min(size.most, len(order)), 0, 0
    is_taken = np.zeros(len(order), bool)
    while taken < most and (taken < size.least or not aim.is_met(trial.variance)):
        scale = max(size.least, taken)
        if considered < min(_CANDIDATES * scale, len(order)):
            considered = min(_CANDIDATES * max(size.least, taken * 4 // 3), len(order))
            trial.consider(order[:considered])
        gains = np.where(is_taken[:considered], -1, trial.gains(aim.urgency(trial.variance)))
        count = min(scale // _STEPS, most - taken)
        best = np.argpartition(-gains, count - 1)[:count]
        trial.take(best)
        is_taken[best], taken = True, taken + count
    return order[is_taken]


def _drawn(model: GradeModel, sums: Sums, urgency: Reals, round_: Round) -> Ints:
    """The open pairs that bear on the sums, in an order that favours the useful ones."""
    pairs = sums.pairs
    use = sums.doubt * (sums.of_ideal @ urgency)[model.features.query]
    covariance = sums.weights + sums.features.own @ sums.own.reshape(-1, len(urgency))
    use[pairs] += covariance**2 @ urgency / (1 + model.leverage[pairs])
    useful = np.flatnonzero(round_.open & (use > 0))
    return useful[np.argsort(round_.random.exponential(size=len(useful)) / use[useful])]
