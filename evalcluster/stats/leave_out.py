"""The scores that systems would get if some of them had not contributed to the pool."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evalcluster.stats.measures import ScoreFraction
from evalcluster.stats.metrics import UNPOOLED, Metric
from evalcluster.stats.rankings import Bounds, Floats, Ints, Rankings


class ReducedPool(NamedTuple):
    """The effect of leaving some systems out of the pool."""

    retrieved: int  # how many pairs those systems retrieve
    unique: Ints  # the pairs that no other system retrieves, which leave the pool
    bounds: Bounds  # every system's scores without those pairs, as systems × queries


class LeaveOut:
    """Scores one pool many times, each time without the contribution of some systems.

    The whole pool is scored once. After that, only the systems left out are scored again.
    """

    def __init__(
        self,
        rankings: Rankings,
        grades: Floats,
        metric: Metric,
        relevant_from: float,
        top_grade: int | None,
    ) -> None:
        self._rankings = rankings
        self._grades = grades
        self._metric = metric
        self._relevant_from = relevant_from
        self._top_grade = top_grade
        self._whole_low, self._whole_high = self._fractions(rankings, grades)
        self._times_retrieved = np.bincount(rankings.pair, minlength=len(grades))
        result_system = rankings.list // rankings.queries
        # A system's results run from its own start up to the next system's.
        self._system_starts = np.searchsorted(result_system, np.arange(rankings.systems + 1))

    def without(self, members: Sequence[int]) -> ReducedPool:
        """Scores all systems on the pool that the systems other than `members` would have made."""
        member_rankings = self._results_of(members)
        times_retrieved = np.bincount(member_rankings.pair, minlength=len(self._grades))
        unique = np.flatnonzero(times_retrieved == self._times_retrieved)
        grades = self._grades.copy()
        grades[unique] = UNPOOLED
        reduced_low, reduced_high = self._fractions(member_rankings, grades)
        bounds = self._metric.bounds_from_fractions(
            self._merge(members, self._whole_low, reduced_low),
            self._merge(members, self._whole_high, reduced_high),
        )
        return ReducedPool(int(np.count_nonzero(times_retrieved)), unique, bounds)

    def _fractions(self, rankings: Rankings, grades: Floats) -> tuple[ScoreFraction, ScoreFraction]:
        return self._metric.fractions(rankings, grades, self._relevant_from, self._top_grade)

    def _results_of(self, members: Sequence[int]) -> Rankings:
        """Returns the rankings with every other system's lists empty."""
        starts = self._system_starts
        results = [np.arange(starts[system], starts[system + 1]) for system in sorted(members)]
        return self._rankings.subset(np.concatenate(results))

    def _merge(
        self, members: Sequence[int], whole: ScoreFraction, reduced: ScoreFraction
    ) -> ScoreFraction:
        """Takes the members' rows from the reduced pool, and the other rows from the whole pool.

        The other systems retrieve no pair that left the pool, so their numerators stay the same.
        Their denominators change only if the measure takes them from the pool.
        """
        is_member = np.isin(np.arange(self._rankings.systems), members)[:, None]
        has_new_denominator = is_member | self._metric.measure.uses_pool
        return ScoreFraction(
            np.where(is_member, reduced.numerator, whole.numerator),
            np.where(has_new_denominator, reduced.denominator, whole.denominator),
        )
