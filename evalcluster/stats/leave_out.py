"""Scores on a pool that some systems did not contribute to."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evalcluster.stats.measures import Fraction
from evalcluster.stats.metrics import UNPOOLED, Metric
from evalcluster.stats.rankings import Floats, Ints, Rankings


class LeaveOut:
    def __init__(
        self,
        rankings: Rankings,
        grades: Floats,
        metric: Metric,
        relevant_from: float,
        top_grade: int | None,
    ) -> None:
        self._rankings, self._grades, self._metric = rankings, grades, metric
        self._scale = relevant_from, top_grade
        self._whole = metric.fractions(rankings, grades, *self._scale)
        self._retrievers = np.bincount(rankings.pair, minlength=len(grades))
        self._system = rankings.list // rankings.queries
        self._starts = np.searchsorted(self._system, np.arange(rankings.systems + 1))

    def without(self, members: Sequence[int]) -> tuple[int, Ints, tuple[Floats, Floats]]:
        """How many pairs `members` retrieve, those that only they do, and all systems' bounds."""
        own = self._of(members)
        times = np.bincount(own.pair, minlength=len(self._grades))
        unique = np.flatnonzero(times == self._retrievers)
        grades = self._grades.copy()
        grades[unique] = UNPOOLED
        changed = self._metric.fractions(own, grades, *self._scale)
        low, high = (
            self._merged(members, *sides) for sides in zip(self._whole, changed, strict=True)
        )
        return int(np.count_nonzero(times)), unique, self._metric.divided(low, high)

    def _of(self, members: Sequence[int]) -> Rankings:
        every = self._rankings
        kept = np.concatenate([np.arange(*self._starts[one : one + 2]) for one in sorted(members)])
        return replace(every, list=every.list[kept], rank=every.rank[kept], pair=every.pair[kept])

    def _merged(self, members: Sequence[int], whole: Fraction, changed: Fraction) -> Fraction:
        """The others retrieve no pair that left, so only a denominator from the pool moves them."""
        is_member = np.isin(np.arange(self._rankings.systems), members)[:, None]
        numerator = np.where(is_member, changed[0], whole[0])
        return numerator, np.where(is_member | self._metric.measure.uses_pool, changed[1], whole[1])
