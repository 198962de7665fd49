"""Finds out how far a study's answer rests on which systems are pooled, and on its queries."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evalcluster.errors import counted
from evalcluster.grading.pair_status import grade_array
from evalcluster.pool import Pool
from evalcluster.scoring.analysis import Analysis
from evalcluster.scoring.bounds import is_exact, resampled, row_difference, rows, score_of
from evalcluster.scoring.groups import as_text, attribute_values
from evalcluster.stats import bootstrap
from evalcluster.stats.leave_out import LeaveOut
from evalcluster.stats.power import more_queries
from evalcluster.workflows.health.result import Contribution, Health, Tie

_DEFAULT_FAMILY = "family"  # the attribute that makes the families, if any system has it


def health(analysis: Analysis, family: str | None, seed: int) -> Health:
    """Leaves each system out of the pool in turn, and reports what that changes.

    Systems that share a value of the attribute `family` are also left out together.
    """
    pool = analysis.pool
    if family is None and any(_DEFAULT_FAMILY in keys for keys in analysis.attributes.values()):
        family = _DEFAULT_FAMILY
    families = _families(pool, attribute_values(analysis.attributes, family)) if family else {}
    check = _PoolCheck(analysis, seed)

    ungraded = int(check.is_ungraded.sum())
    has_relevant = check.rankings.per_query(check.is_relevant.astype(np.float64)) > 0
    has_ungraded = check.rankings.per_query(check.is_ungraded.astype(np.float64)) > 0
    notes = []
    if not check.comparison.has_enough_queries:
        notes.append(bootstrap.TOO_FEW)
    if ungraded:
        notes.append(
            f"With {counted(ungraded, 'pair')} ungraded, ranks and swaps go by the "
            "middle of each range, and may change."
        )
    family_contributions = [check.contribution(name, members) for name, members in families.items()]
    result = Health(
        metric=str(analysis.metric),
        queries=len(pool.queries),
        seed=seed,
        pairs=pool.pairs.height,
        relevant=int(check.is_relevant.sum()),
        ungraded=ungraded,
        systems=[check.contribution(pool.systems[system], [system]) for system in check.order],
        family=family,
        families=sorted(family_contributions, key=lambda contribution: contribution.rank),
        nothing_relevant=[
            pool.queries[query] for query in np.flatnonzero(~has_relevant & ~has_ungraded)
        ],
        nothing_relevant_yet=[
            pool.queries[query] for query in np.flatnonzero(~has_relevant & has_ungraded)
        ],
        ties=check.ties(),
        settled=check.comparison.settled,
        notes=notes,
    )
    return analysis.with_context(result, settled=result.settled)


class _PoolCheck:
    """The leaderboard of the whole pool, which each pool with systems left out is compared with."""

    def __init__(self, analysis: Analysis, seed: int) -> None:
        metric = analysis.metric
        relevant_from = analysis.grades.judge.relevant_from if metric.rel is None else metric.rel
        grades = grade_array(analysis.pair_status)
        self.is_relevant = grades >= relevant_from
        self.is_ungraded = np.isnan(grades)
        self.rankings = analysis.pool.rankings()
        self._leave_out = LeaveOut(self.rankings, grades, metric, *analysis.grades.scale)

        self._names = analysis.pool.systems
        self._bounds = analysis.bounds
        self._resampled_means = resampled(self._bounds, seed)
        self.comparison = bootstrap.compare_resampled(*self._bounds, *self._resampled_means)
        self.order: list[int] = bootstrap.best_first(*self._bounds).tolist()
        self._scores = bootstrap.midpoints(*self._bounds)
        # [a, b]: a is ahead of b; and it is so beyond a tie.
        self._is_ahead = self._scores[:, None] > self._scores
        self._is_surely_ahead = self._is_ahead & self.comparison.beats

    def contribution(self, name: str, members: list[int]) -> Contribution:
        """Returns what these systems add to the pool, and what changes if that is taken away."""
        pair_count, unique_pairs, bounds_without = self._leave_out.without(members)
        scores_without = bootstrap.midpoints(*bounds_without)
        members = [system for system in self.order if system in members]
        best_member = members[0]
        others = np.array([system for system in self.order if system not in members], int)
        among_others = np.ix_(others, others)
        is_swapped = (self._is_ahead & (scores_without[:, None] < scores_without))[among_others]
        new_leader = None
        if len(others) > 0 and scores_without[others].max() > scores_without[others[0]]:
            new_leader = self._names[others[scores_without[others].argmax()]]
        return Contribution(
            name=name,
            systems=[self._names[system] for system in members],
            pairs=pair_count,
            unique=len(unique_pairs),
            unique_relevant=int(self.is_relevant[unique_pairs].sum()),
            unique_ungraded=int(self.is_ungraded[unique_pairs].sum()),
            score=score_of(rows(self._bounds, best_member)),
            score_left_out=score_of(rows(bounds_without, best_member)),
            rank=1 + int((self._scores > self._scores[best_member]).sum()),
            rank_left_out=1 + int((scores_without > scores_without[best_member]).sum()),
            swaps=int(is_swapped.sum()),
            untied_swaps=int((is_swapped & self._is_surely_ahead[among_others]).sum()),
            new_leader=new_leader,
        )

    def ties(self) -> list[Tie]:
        """Returns each system that is tied with the leader, and what would break that tie."""
        leader, *others = self.order
        ties = []
        for system in others:
            if system not in self.comparison.groups[0]:
                continue
            gap = row_difference(self._bounds, leader, system)
            ties.append(
                Tie(
                    leader=self._names[leader],
                    system=self._names[system],
                    difference=score_of(gap, row_difference(self._resampled_means, leader, system)),
                    swap_probability=float(self.comparison.swaps[leader, system]),
                    more_queries=more_queries(gap[0]) if is_exact(gap) else None,
                )
            )
        return ties


def _families(pool: Pool, values: Mapping[str, Any]) -> dict[str, list[int]]:
    """Returns the positions of the systems that share each value."""
    families: dict[str, list[int]] = {}
    for system, name in enumerate(pool.systems):
        if name in values:
            families.setdefault(as_text(values[name]), []).append(system)
    return families
