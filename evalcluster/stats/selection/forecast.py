"""Estimates the scores that judging the whole pool would give, from the grades so far.

It serves the metrics that are linear in the grades, which nDCG is once ideal DCG is estimated.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr

from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Ints, Rankings
from evalcluster.stats.selection.features import build_features, by_system
from evalcluster.stats.selection.grades import GradeModel, Prediction
from evalcluster.stats.selection.ideal import IdealModel
from evalcluster.stats.selection.picking import RiskTarget, pick_pairs
from evalcluster.stats.selection.schedule import FIRST_PAIRS, round_size
from evalcluster.stats.selection.score_estimate import Flags, OpenQuestion, Reals, Round, ScoreRange
from evalcluster.stats.selection.sums import WeightedSums

LINEAR = ("nDCG", "DCG", "P")
# Variances are multiplied by this, to allow for what the model leaves out.
_VARIANCE_INFLATION = 1.5
# Systems are handled in chunks of up to this many cells (pairs × systems), to limit memory.
_CELLS_PER_CHUNK = 20_000_000


class Forecaster:
    """Holds what stays the same from round to round, and makes a `Forecast` for each.

    `levels` are the values that a grade can have under the metric. The pool's pairs are sorted by
    query, and `text` has a number for each. Pairs with the same number have the same texts and are
    judged as one, so here they are merged into one pair. `guide` is as for `build_features`.
    """

    def __init__(
        self, rankings: Rankings, metric: Metric, levels: Reals, text: Ints, guide: Reals | None
    ) -> None:
        # `pool_pair` has, for each merged pair, the index of its first copy in the pool.
        _, self.pool_pair, merged_pair, copies = np.unique(
            text, return_index=True, return_inverse=True, return_counts=True
        )
        rankings = replace(
            rankings,
            pair=merged_pair[rankings.pair],
            pair_query=rankings.pair_query[self.pool_pair],
        )
        self.rankings = rankings
        self.top = rankings.top(metric.cutoff)
        self.lowest_value = levels.min()
        self.value_range = np.ptp(levels)
        features = build_features(rankings, None if guide is None else guide[self.pool_pair])
        self.model = GradeModel(features, rankings.queries, self._scaled(np.unique(levels)))
        # The weight of each top result in its list's score.
        self.discount = 1 / np.log2(self.top.rank + 1.0)
        if metric.name == "P":
            self.discount[:] = 1 / (metric.cutoff or 1)
        self.ideal = None
        if metric.name == "nDCG":
            self.ideal = IdealModel(rankings, copies, np.unique(levels), metric.cutoff)
        self.top_pairs = np.unique(self.top.pair)  # deeper pairs count only towards ideal DCG
        self.top_weights = by_system(self.top, self.discount)[self.top_pairs].tocsc()
        self.top_features = features[self.top_pairs]

    def _scaled(self, values: Reals) -> Reals:
        """Returns the values on the model's scale, from 0 to 1."""
        scaled: Reals = (values - self.lowest_value) / self.value_range
        return scaled

    def __call__(self, values: Reals, failed: Flags) -> "Forecast":
        """Returns the forecast, given each pair's value (NaN if unjudged) and whether it failed."""
        prediction = self.model.predict(self._scaled(values[self.pool_pair]))
        failure_chance = self._failure_chance(prediction.is_judged, failed[self.pool_pair])
        return Forecast(self, prediction, failure_chance)

    def _failure_chance(self, is_judged: Flags, failed: Flags) -> Reals:
        """Returns the probability that each pair never gets a grade.

        A failure says nothing about a pair's value, and a system's untried results will fail about
        as often as its tried ones.
        """
        chance = failed.astype(np.float64)
        if failed.any():
            weights = self.top_weights
            top_tried = (is_judged | failed)[self.top_pairs]
            top_failed = failed[self.top_pairs]
            system_rates = weights.T @ top_failed / (weights.T @ top_tried).clip(1e-9)
            pair_rates = weights @ system_rates / weights.sum(axis=1)
            chance[self.top_pairs] = np.where(top_tried, top_failed, pair_rates)
        return chance


class Forecast:
    """A `ScoreEstimate` from the model's prediction of the missing grades."""

    def __init__(self, setup: Forecaster, prediction: Prediction, failure_chance: Reals) -> None:
        self._setup = setup
        self._prediction = prediction
        self._failure_chance = failure_chance
        queries = setup.rankings.queries

        # For each query, one over its ideal DCG, and the relative standard error of that.
        self._normalizer = np.ones(queries)
        self._normalizer_error = np.zeros(queries)
        self._ideal_share = np.zeros(len(prediction.is_judged))
        if setup.ideal:
            ideal = setup.ideal.estimate(prediction)
            self._normalizer = 1 / ideal.value
            self._normalizer_error = np.sqrt(_VARIANCE_INFLATION * ideal.relative_variance)
            self._ideal_share = ideal.variance_share

        # A pair that fails counts at the middle of the scale; `_range` spreads it to both ends.
        scaled_values = prediction.value * (1 - failure_chance) + failure_chance / 2
        values = setup.lowest_value + setup.value_range * scaled_values
        dcg = setup.top.sum_per_list(setup.discount * values[setup.top.pair])
        self._scores = dcg * self._normalizer  # systems × queries

        scale = setup.value_range * np.sqrt(_VARIANCE_INFLATION) * self._normalizer / queries
        noise = prediction.noise * (failure_chance < 1) * scale[setup.rankings.pair_query]
        self._noise = noise[setup.top_pairs, None].astype(np.float32)
        self._leads_by_leader: dict[int, ScoreRange] = {}

    @property
    def leader(self) -> int:
        return int(np.argmax(np.round(self._scores.mean(axis=1), 10)))

    @property
    def has_enough_grades(self) -> bool:
        return bool(self._prediction.is_judged.sum() >= FIRST_PAIRS)

    def scores(self) -> ScoreRange:
        scores = self._range(None, self._scores)
        if not self._setup.ideal:
            return scores
        # Ideal DCG can be misjudged on all queries alike. That moves scores, but hardly leads.
        lower_ideal = self._setup.ideal.estimate(self._prediction, if_overrated=True).value
        common_error = (self._scores * (1 / (lower_ideal * self._normalizer) - 1)).mean(axis=1)
        return replace(scores, error=np.hypot(scores.error, common_error))

    def leads(self, leader: int) -> ScoreRange:
        if leader not in self._leads_by_leader:
            self._leads_by_leader[leader] = self._range(leader, self._scores[leader] - self._scores)
        return self._leads_by_leader[leader]

    def _range(self, leader: int | None, estimates: Reals) -> ScoreRange:
        """Adds standard errors, and the range that failures leave, to scores or to leads."""
        systems, queries = estimates.shape
        chunk_count = min(systems, 1 + len(self._noise) * systems // _CELLS_PER_CHUNK)
        chunks = np.array_split(np.arange(systems), chunk_count)
        variances = [self._sums(leader, chunk).variance for chunk in chunks]
        standard_error = np.sqrt(np.concatenate(variances))
        if not self._failure_chance.any():
            return ScoreRange(estimates, estimates, standard_error)

        setup = self._setup
        pairs = setup.top_pairs
        cells = (setup.top_features.query, np.arange(len(pairs)))
        halves = sparse.csr_array((self._failure_chance[pairs] / 2, cells), (queries, len(pairs)))
        widths = [halves @ np.abs(self._weights(leader, chunk)) for chunk in chunks]
        half_width = np.hstack(widths).T
        half_width *= setup.value_range * self._normalizer
        return ScoreRange(estimates - half_width, estimates + half_width, standard_error)

    def _weights(self, leader: int | None, systems: Ints) -> Reals:
        """Returns the top pairs' weights in these systems' scores, minus the leader's if given."""
        weights: Reals = self._setup.top_weights[:, systems].toarray(order="C")
        if leader is not None:
            weights -= self._setup.top_weights[:, [leader]].toarray()
        return weights

    def _sums(self, leader: int | None, systems: Ints) -> WeightedSums:
        """Returns these systems' scores, minus the leader's if given, as sums of grades."""
        setup = self._setup
        weights = self._weights(leader, systems)
        weights *= self._noise
        scores = self._scores[systems] - (0 if leader is None else self._scores[leader])
        return WeightedSums.of(
            setup.model.regression,
            setup.top_pairs,
            setup.top_features,
            weights,
            ideal_variance=(scores * self._normalizer_error / setup.rankings.queries).T ** 2,
            ideal_share=self._ideal_share,
        )

    def pick(self, question: OpenQuestion, round_: Round) -> Ints:
        """Returns the pairs that most lower the risk, and any failed top pairs to retry."""
        setup = self._setup
        is_judged = self._prediction.is_judged
        round_ = replace(round_, open=round_.open[setup.pool_pair] & ~is_judged)
        can_retry = round_.open & (self._failure_chance == 1)
        retries = setup.top_pairs[can_retry[setup.top_pairs]]
        standard_error = self.leads(question.leader).error[question.rivals]
        if not standard_error.any():
            return np.asarray(setup.pool_pair[retries])

        size = round_size(round_, int(is_judged.sum()))
        optimistic_margin = np.maximum(
            question.margin + size.optimism * standard_error, question.smallest_margin
        )
        margin = np.minimum(question.margin, optimistic_margin)
        log_risks = np.where(
            standard_error > 0, log_ndtr(-margin / standard_error.clip(1e-15)), -np.inf
        )
        # Leave out the rivals whose risk is far below both the largest and the acceptable risk.
        negligible = min(log_risks.max() - 3, np.log(question.risk / 1000))
        close = np.flatnonzero(log_risks >= negligible)
        sums = self._sums(question.leader, question.rivals[close])
        target = RiskTarget(margin[close], optimistic_margin[close], question.risk)
        picked = pick_pairs(setup.model, sums, target, size, round_)
        pairs: Ints = setup.pool_pair[np.union1d(retries, picked)]
        return pairs
