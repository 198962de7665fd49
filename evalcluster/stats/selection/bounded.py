"""Deciding from the hard bounds on each score. It works for any metric, and is never wrong."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Floats, Ints, Rankings, positions_in_group
from evalcluster.stats.selection.score_estimate import Flags, OpenQuestion, Round, ScoreRange

# Bounds that are this close together are an exact score.
_EXACT_WITHIN = 1e-12
# Each round may judge this many times as many results of a list as the round before.
_GROWTH_PER_ROUND = 1.6


@dataclass(frozen=True)
class Bounded:
    """A `ScoreEstimate` with no model: the range that each score can still take."""

    rankings: Rankings
    metric: Metric
    low: Floats  # systems × queries
    high: Floats  # systems × queries

    has_enough_grades = True

    @property
    def leader(self) -> int:
        """The system with the highest lower bound; among equals, the highest upper bound."""
        mean_low = np.round(self.low.mean(axis=1), 10)
        mean_high = np.round(self.high.mean(axis=1), 10)
        return int(np.lexsort((-mean_high, -mean_low))[0])

    def scores(self) -> ScoreRange:
        return ScoreRange(self.low, self.high, np.zeros(len(self.low)))

    @cached_property
    def _top(self) -> Rankings:
        return self.rankings.top(self.metric.cutoff)

    @cached_property
    def _list_hashes(self) -> Floats:
        """A hash of each list (systems × queries). Equal lists score alike whatever the grades."""
        top = self._top
        random = np.random.default_rng(0)
        by_pair = random.random(len(top.pair_query))
        by_rank = random.random(top.rank.max() + 1)
        return top.sum_per_list(by_pair[top.pair] * by_rank[top.rank])

    def leads(self, leader: int) -> ScoreRange:
        """Returns the bounds of each lead, which is exactly 0 where two lists are the same."""
        differs = self._list_hashes != self._list_hashes[leader]
        low = self.low[leader] - self.high
        high = self.high[leader] - self.low
        return ScoreRange(low * differs, high * differs, np.zeros(len(low)))

    def pick(self, question: OpenQuestion, round_: Round) -> Ints:
        """Returns the next results down each list that still matters.

        Once those are judged, or in the last round, it adds the pairs that only the denominators
        of those lists need.
        """
        top = self._top
        matters = self._lists_that_matter(question)
        is_last_round = round_.left == 0
        results = np.flatnonzero(matters.ravel()[top.list] & round_.open[top.pair])
        if not is_last_round:
            depth = _GROWTH_PER_ROUND**round_.number
            results = results[positions_in_group(top.list[results]) <= depth]
        if self.metric.measure.uses_pool and (is_last_round or not len(results)):
            query_matters = matters.sum(axis=0) > 0
            return np.flatnonzero(query_matters[top.pair_query] & round_.open)
        return np.unique(top.pair[results])

    def _lists_that_matter(self, question: OpenQuestion) -> Flags:
        """Returns which lists (systems × queries) have an inexact score in an undecided lead."""
        leads = self.leads(question.leader)
        undecided = question.rivals[question.margin < 0]
        matters: Flags = np.zeros(self.low.shape, bool)
        matters[undecided] = (leads.high - leads.low)[undecided] > _EXACT_WITHIN
        matters[question.leader] = matters.any(axis=0)
        matters &= self.high - self.low > _EXACT_WITHIN
        return matters
