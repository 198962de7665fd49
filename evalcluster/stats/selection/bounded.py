"""The range that each score can still take. It serves any metric, and is never wrong."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Floats, Ints, Rankings, places
from evalcluster.stats.selection.score_estimate import Flags, OpenQuestion, Round, ScoreRange

_EXACT_WITHIN = 1e-12


@dataclass(frozen=True)
class Bounded:
    rankings: Rankings
    metric: Metric
    low: Floats
    high: Floats

    is_grounded = True

    @property
    def leader(self) -> int:
        floors, ceilings = (np.round(ends.mean(axis=1), 10) for ends in (self.low, self.high))
        return int(np.lexsort((-ceilings, -floors))[0])

    def scores(self) -> ScoreRange:
        return ScoreRange(self.low, self.high, np.zeros(len(self.low)))

    @cached_property
    def _top(self) -> Rankings:
        return self.rankings.top(self.metric.cutoff)

    @cached_property
    def _signatures(self) -> Floats:
        """Equal for two lists only if they are the same, and so score alike whatever the grades."""
        top, random = self._top, np.random.default_rng(0)
        by_pair, by_rank = random.random(len(top.pair_query)), random.random(top.rank.max() + 1)
        return top.total(by_pair[top.pair] * by_rank[top.rank])

    def leads(self, leader: int) -> ScoreRange:
        differs = self._signatures != self._signatures[leader]
        low, high = self.low[leader] - self.high, self.high[leader] - self.low
        return ScoreRange(low * differs, high * differs, np.zeros(len(low)))

    def pick(self, question: OpenQuestion, round_: Round) -> Ints:
        """Down the lists that are still in doubt; then what only their denominators need."""
        leads, top = self.leads(question.leader), self._top
        rivals = question.rivals[question.slack < 0]
        doubted: Flags = np.zeros(self.low.shape, bool)
        doubted[rivals] = (leads.high - leads.low)[rivals] > _EXACT_WITHIN
        doubted[question.leader] = doubted.any(axis=0)
        doubted &= self.high - self.low > _EXACT_WITHIN
        results = np.flatnonzero(doubted.ravel()[top.list] & round_.open[top.pair])
        if round_.left != 0:
            results = results[places(top.list[results]) <= 1.6**round_.number]
        if self.metric.measure.uses_pool and (round_.left == 0 or not len(results)):
            return np.flatnonzero((doubted.sum(axis=0) > 0)[top.pair_query] & round_.open)
        return np.unique(top.pair[results])
