"""The scores that judging the whole pool would give, estimated from the grades at hand.

It serves the metrics that are linear in the grades, once ideal DCG is estimated.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr

from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Ints, Rankings
from evalcluster.stats.selection.features import by_system, features_of
from evalcluster.stats.selection.grades import GradeModel, Prediction
from evalcluster.stats.selection.ideal import IdealModel
from evalcluster.stats.selection.picking import Aim, pick
from evalcluster.stats.selection.schedule import FIRST_PAIRS, size_of
from evalcluster.stats.selection.score_estimate import Flags, OpenQuestion, Reals, Round, ScoreRange
from evalcluster.stats.selection.sums import Sums

LINEAR = ("nDCG", "DCG", "P")
_INFLATION = 1.5  # of variances, for what the model leaves out
_AT_ONCE = 20_000_000  # pairs × systems


class Forecaster:
    """`levels` are the worths that a grade can have. Pairs are in order of query, and those with
    one `text` number are judged as one."""

    def __init__(
        self, rankings: Rankings, metric: Metric, levels: Reals, text: Ints, guide: Reals | None
    ) -> None:
        _, self.pair, unit, copies = np.unique(text, True, True, True)
        rankings = replace(
            rankings, pair=unit[rankings.pair], pair_query=rankings.pair_query[self.pair]
        )
        self.rankings, self.top = rankings, rankings.top(metric.cutoff)
        self.least, self.range = levels.min(), np.ptp(levels)
        features = features_of(rankings, None if guide is None else guide[self.pair])
        self.model = GradeModel(features, rankings.queries, self._scaled(np.unique(levels)))
        self.discount = 1 / np.log2(self.top.rank + 1.0)
        if metric.name == "P":
            self.discount[:] = 1 / (metric.cutoff or 1)
        ideal = IdealModel(rankings, copies, np.unique(levels), metric.cutoff)
        self.ideal = ideal if metric.name == "nDCG" else None
        self.scoring = np.unique(self.top.pair)  # deeper pairs count only towards the ideal
        self.weights = by_system(self.top, self.discount)[self.scoring].tocsc()
        self.features = features[self.scoring]

    def _scaled(self, worth: Reals) -> Reals:
        scaled: Reals = (worth - self.least) / self.range
        return scaled

    def __call__(self, worth: Reals, failed: Flags) -> "Forecast":
        prediction = self.model.predict(self._scaled(worth[self.pair]))
        return Forecast(self, prediction, self._failing(prediction.known, failed[self.pair]))

    def _failing(self, known: Flags, failed: Flags) -> Reals:
        """The chance that each pair never gets a grade. A failure says nothing of its worth, and
        a system's untried results will fail about as often as its tried ones."""
        failing = failed.astype(np.float64)
        if failed.any():
            weights, tried = self.weights, (known | failed)[self.scoring]
            failed = failed[self.scoring]
            rates = weights.T @ failed / (weights.T @ tried).clip(1e-9)
            failing[self.scoring] = np.where(tried, failed, weights @ rates / weights.sum(axis=1))
        return failing


class Forecast:
    def __init__(self, study: Forecaster, prediction: Prediction, failing: Reals) -> None:
        self._study, self._prediction, self._failing = study, prediction, failing
        queries = study.rankings.queries
        self._factor, self._unsure = np.ones(queries), np.zeros(queries)
        self._doubt = np.zeros(len(prediction.known))
        if study.ideal:
            ideal = study.ideal.estimate(prediction)
            self._factor, self._doubt = 1 / ideal.value, ideal.doubt
            self._unsure = np.sqrt(_INFLATION * ideal.variance)
        worth = study.least + study.range * (prediction.worth * (1 - failing) + failing / 2)
        self._scores = study.top.total(study.discount * worth[study.top.pair]) * self._factor
        scale = study.range * np.sqrt(_INFLATION) * self._factor / queries
        noise = prediction.noise * (failing < 1) * scale[study.rankings.pair_query]
        self._noise = noise[study.scoring, None].astype(np.float32)
        self._leads: dict[int, ScoreRange] = {}

    @property
    def leader(self) -> int:
        return int(np.argmax(np.round(self._scores.mean(axis=1), 10)))

    @property
    def is_grounded(self) -> bool:
        return bool(self._prediction.known.sum() >= FIRST_PAIRS)

    def scores(self) -> ScoreRange:
        span = self._span(None, self._scores)
        if not self._study.ideal:
            return span
        # Ideal DCG can be misjudged on all queries alike. That moves scores, but hardly leads.
        lower = self._study.ideal.estimate(self._prediction, is_low=True).value
        alike = (self._scores * (1 / (lower * self._factor) - 1)).mean(axis=1)
        return replace(span, error=np.hypot(span.error, alike))

    def leads(self, leader: int) -> ScoreRange:
        if leader not in self._leads:
            self._leads[leader] = self._span(leader, self._scores[leader] - self._scores)
        return self._leads[leader]

    def _span(self, leader: int | None, values: Reals) -> ScoreRange:
        parts = min(len(values), 1 + len(self._noise) * len(values) // _AT_ONCE)
        chunks = np.array_split(np.arange(len(values)), parts)
        error = np.sqrt(np.concatenate([self._sums(leader, some).variance for some in chunks]))
        if not self._failing.any():
            return ScoreRange(values, values, error)
        study, pairs = self._study, self._study.scoring
        where = (study.features.query, np.arange(len(pairs)))
        halves = sparse.csr_array((self._failing[pairs] / 2, where), (values.shape[1], len(pairs)))
        reach = np.hstack([halves @ np.abs(self._weights(leader, some)) for some in chunks]).T
        reach *= study.range * self._factor
        return ScoreRange(values - reach, values + reach, error)

    def _weights(self, leader: int | None, systems: Ints) -> Reals:
        """Of each scoring pair in these systems' scores, less the leader's."""
        weights: Reals = self._study.weights[:, systems].toarray(order="C")
        if leader is not None:
            weights -= self._study.weights[:, [leader]].toarray()
        return weights

    def _sums(self, leader: int | None, systems: Ints) -> Sums:
        study, weights = self._study, self._weights(leader, systems)
        weights *= self._noise
        scores = self._scores[systems] - (0 if leader is None else self._scores[leader])
        of_ideal = (scores * self._unsure / study.rankings.queries).T ** 2
        regression = study.model.regression
        return Sums.of(regression, study.scoring, study.features, weights, of_ideal, self._doubt)

    def pick(self, question: OpenQuestion, round_: Round) -> Ints:
        study, known = self._study, self._prediction.known
        round_ = replace(round_, open=round_.open[study.pair] & ~known)
        size = size_of(round_, int(known.sum()))
        error = self.leads(question.leader).error[question.rivals]
        hoped = np.maximum(question.slack + size.hope * error, question.least_slack)
        slack = np.minimum(question.slack, hoped)
        risks = np.where(error > 0, log_ndtr(-slack / error.clip(1e-15)), -np.inf)
        again = study.scoring[(round_.open & (self._failing == 1))[study.scoring]]
        if not error.any():
            return np.asarray(study.pair[again])
        close = np.flatnonzero(risks >= min(risks.max() - 3, np.log(question.risk / 1000)))
        sums = self._sums(question.leader, question.rivals[close])
        aim = Aim(slack[close], hoped[close], question.risk)
        pairs: Ints = study.pair[np.union1d(again, pick(study.model, sums, aim, size, round_))]
        return pairs
