"""The scores that judging the whole pool would give, estimated from the grades at hand.

It serves the metrics that are linear in the grades, once ideal DCG is estimated.
"""

from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr

from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Ints, Rankings
from evalcluster.stats.selection.features import by_system, features_of
from evalcluster.stats.selection.grades import GradeModel, Prediction
from evalcluster.stats.selection.outlook import Question, Reals, Round, Span
from evalcluster.stats.selection.picking import Aim, pick
from evalcluster.stats.selection.schedule import FIRST_PAIRS, size_of
from evalcluster.stats.selection.sums import Sums

LINEAR = ("nDCG", "DCG", "P")
_INFLATION = 1.5  # of variances, for what the model leaves out
_IDEAL_ALIKE = 0.25  # the share of its error that queries have in common
_AT_ONCE = 20_000_000  # pairs × systems


class Forecaster:
    """`levels` are the worths that a grade can have. Pairs are in order of query, and those with
    one `text` number are judged as one."""

    def __init__(
        self, rankings: Rankings, metric: Metric, levels: Reals, text: Ints, guide: Reals | None
    ) -> None:
        _, self.pair, unit, self.copies = np.unique(text, True, True, True)
        rankings = replace(
            rankings, pair=unit[rankings.pair], pair_query=rankings.pair_query[self.pair]
        )
        self.metric, self.rankings, self.top = metric, rankings, rankings.top(metric.cutoff)
        self.least, self.range = levels.min(), np.ptp(levels)
        features = features_of(rankings, None if guide is None else guide[self.pair])
        self.model = GradeModel(features, rankings.queries, self._scaled(np.unique(levels)))
        self.discount = self.discounts(self.top.rank)
        self.scoring = np.unique(self.top.pair)  # deeper pairs count only towards the ideal
        self.weights = by_system(self.top, self.discount)[self.scoring].tocsc()
        self.features = features[self.scoring]

    def _scaled(self, worth: Reals) -> Reals:
        scaled: Reals = (worth - self.least) / self.range
        return scaled

    def discounts(self, ranks: Ints) -> Reals:
        if self.metric.name == "P":
            return np.full(len(ranks), 1 / (self.metric.cutoff or 1))
        discounts: Reals = 1 / np.log2(ranks + 1.0)
        return discounts

    def __call__(self, worth: Reals) -> "Forecast":
        return Forecast(self, self.model.predict(self._scaled(worth[self.pair])))


class Forecast:
    def __init__(self, study: Forecaster, prediction: Prediction) -> None:
        self._study, self._prediction = study, prediction
        queries = study.rankings.queries
        self._factor, self._unsure = np.ones(queries), np.zeros(queries)
        self._doubt = np.zeros(len(prediction.known))
        if study.metric.name == "nDCG":
            self._normalise()
        worth = study.least + study.range * prediction.worth
        self._scores = study.top.total(study.discount * worth[study.top.pair]) * self._factor
        scale = study.range * np.sqrt(_INFLATION) * self._factor / queries
        noise = prediction.noise * scale[study.rankings.pair_query]
        self._noise = noise[study.scoring, None].astype(np.float32)
        self._leads: dict[int, Span] = {}

    def _normalise(self) -> None:
        """Ideal DCG follows from how many pairs reach each level. Those counts are uncertain."""
        study, prediction = self._study, self._prediction
        rankings, levels = study.rankings, study.model.levels

        def total(values: Reals) -> Reals:
            return rankings.per_query(values * study.copies)

        sizes = total(np.ones(1))
        ranks = np.arange(1, int(min(study.metric.cutoff or np.inf, sizes.max())) + 1)
        filled = np.arange(len(ranks) + 1), np.append(0, np.cumsum(study.discounts(ranks)))
        # Three points that stand for a normal distribution.
        points, shares = np.sqrt(3) * np.array([[-1], [0], [1]]), np.array([1, 4, 1]) / 6
        ideal, steps = study.least * np.interp(sizes, *filled), study.range * np.diff(levels)
        for step, chance in zip(steps, prediction.reaches, strict=True):
            doubt = np.where(prediction.known, 0, (chance * (1 - chance)).clip(1e-6))
            deviation = np.sqrt(total(doubt * study.copies) + total(doubt * prediction.sway) ** 2)
            counts = np.maximum(
                total(chance) + points * deviation, total(chance * prediction.known)
            )
            ideal = ideal + step * np.interp(counts, *filled)
            self._doubt += step * doubt
        # A query on which any system scores has at least one relevant document.
        seen = -np.diff(prediction.reaches @ prediction.known.astype(np.float32), append=0)
        usual = study.range * np.average(levels[1:], weights=seen.clip(0) + 0.1)
        found = total(prediction.worth * prediction.known) > 0
        ideal = np.maximum(ideal, np.where(found | (study.least > 0), 1e-9, usual))
        self._factor = 1 / (shares @ ideal)
        self._unsure = np.sqrt(_INFLATION * shares @ (ideal * self._factor - 1) ** 2)
        self._doubt /= rankings.per_query(self._doubt).clip(1e-30)[rankings.pair_query]

    @property
    def leader(self) -> int:
        return int(np.argmax(np.round(self._scores.mean(axis=1), 10)))

    @property
    def is_grounded(self) -> bool:
        return bool(self._prediction.known.sum() >= FIRST_PAIRS)

    def scores(self) -> Span:
        span = self._span(None, self._scores)
        # Ideal DCG can be misjudged on all queries alike. That moves scores, but hardly leads.
        alike = _IDEAL_ALIKE * (self._scores * self._unsure).mean(axis=1)
        return replace(span, error=np.hypot(span.error, alike))

    def leads(self, leader: int) -> Span:
        if leader not in self._leads:
            self._leads[leader] = self._span(leader, self._scores[leader] - self._scores)
        return self._leads[leader]

    def _span(self, leader: int | None, values: Reals) -> Span:
        parts = min(len(values), 1 + len(self._noise) * len(values) // _AT_ONCE)
        chunks = np.array_split(np.arange(len(values)), parts)
        variances = [self._sums(leader, systems).variance for systems in chunks]
        return Span(values, values, np.sqrt(np.concatenate(variances)))

    def _sums(self, leader: int | None, systems: Ints) -> Sums:
        """What is unknown of these systems' scores, less the leader's."""
        study, scores = self._study, self._scores[systems]
        weights = study.weights[:, systems].toarray(order="C")
        if leader is not None:
            weights -= study.weights[:, [leader]].toarray()
            scores = scores - self._scores[leader]
        weights *= self._noise
        of_ideal = (scores * self._unsure / study.rankings.queries).T ** 2
        regression = study.model.regression
        return Sums.of(regression, study.scoring, study.features, weights, of_ideal, self._doubt)

    def pick(self, question: Question, round_: Round) -> Ints:
        study, known = self._study, self._prediction.known
        round_ = replace(round_, open=round_.open[study.pair] & ~known)
        size = size_of(round_, int(known.sum()))
        error = self.leads(question.leader).error[question.rivals]
        hoped = np.maximum(question.slack + size.hope * error, question.least_slack)
        slack = np.minimum(question.slack, hoped)
        risks = np.where(error > 0, log_ndtr(-slack / error.clip(1e-15)), -np.inf)
        if not error.any():
            return np.array([], int)
        close = np.flatnonzero(risks >= min(risks.max() - 3, np.log(question.risk / 1000)))
        sums = self._sums(question.leader, question.rivals[close])
        aim = Aim(slack[close], hoped[close], question.risk)
        pairs: Ints = study.pair[pick(study.model, sums, aim, size, round_)]
        return pairs
