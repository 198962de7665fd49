"""Estimates the leaderboard that another judge would give, from its grades on a few queries.

`calibrate`, `migrate` and the report all use this. `known` is the judge that has graded the whole
pool, and `other` the one that has graded only the sample.
"""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evalcluster.errors import SetupError, counted, examples
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.label_grades import LabelGrades
from evalcluster.grading.pair_status import IS_UNGRADED
from evalcluster.grading.session import JudgingSession
from evalcluster.inputs.notes import sentences
from evalcluster.pool import Pool
from evalcluster.results.base import Interval
from evalcluster.stats import correction
from evalcluster.stats.bootstrap import EQUAL_WITHIN, best_first, has_enough_queries
from evalcluster.stats.rankings import Bounds, Floats, Ints
from evalcluster.workflows.calibrate.result import CorrectedSystem, Correction
from evalcluster.workspace.pool_source import PoolNeed

# Missing grades that can move a score by less than this do not matter beside its interval.
_NEGLIGIBLE_RANGE = 0.005


class CorrectedBoard(NamedTuple):
    correction: Correction
    # By system: the interval of its corrected lead over the system that `known` puts first.
    leads_over_old_leader: dict[str, Interval]


class _Estimates(NamedTuple):
    """Corrected scores or differences, with a value for each system."""

    least: Floats  # the estimate, if every missing grade counts against the system
    most: Floats
    interval_low: Floats
    interval_high: Floats

    def value(self, system: int) -> float | None:
        """Returns the system's estimate, or None if missing grades leave a range."""
        least, most = self.range(system)
        return least if most - least <= EQUAL_WITHIN else None

    def range(self, system: int) -> Interval:
        return float(self.least[system]), float(self.most[system])

    def interval(self, system: int) -> Interval:
        return float(self.interval_low[system]), float(self.interval_high[system])


def shared_pool(known: JudgeGrades, other: JudgeGrades) -> Pool:
    """Returns the pool in a form that both judges can use, if `known` has graded some of it."""
    if known.judge.name == other.judge.name:
        raise SetupError(
            f"{other.judge.name} is the study's own judge. Name another, or give --judge."
        )
    pool = known.pool() if isinstance(other, LabelGrades) else other.pool(PoolNeed.TEXTS)
    known.require_grades(known.pair_status(pool.pairs))
    return pool


def draw_queries(
    pool: Pool, count: int, seed: int, among: Container[str] | None = None
) -> list[str]:
    """Returns a seeded sample of the pool's queries, which a larger `count` extends."""
    candidates = [query for query in pool.shuffled_queries(seed) if among is None or query in among]
    size = min(count, len(candidates))
    if size < min(correction.SMALLEST_SAMPLE, len(pool.answered_queries)):
        raise SetupError(
            f"Intervals need a sample of at least {correction.SMALLEST_SAMPLE} queries, "
            f"and this one would have {max(size, 0)}."
        )
    return sorted(candidates[:count])


def sample_for(other: JudgeGrades, pool: Pool, count: int, seed: int) -> list[str]:
    """Returns a sample of the queries that `other` can grade: for a file, those that it has."""
    among = other.labelled_queries if isinstance(other, LabelGrades) else None
    return draw_queries(pool, count, seed, among)


def judge_and_correct(
    session: JudgingSession,
    known: JudgeGrades,
    other: JudgeGrades,
    pool: Pool,
    sample: Sequence[str],
    command: str,
) -> CorrectedBoard:
    """Has `other` grade the sample's queries, and returns the corrected leaderboard."""
    session.get_grades({other: pool.narrowed(queries=sample).pairs})
    session.raise_errors()
    result, leads = corrected_board(known, other, pool, sample, command)
    spent = session.spent()
    result = replace(
        result,
        calls=spent.calls,
        estimate_usd=spent.estimate_usd,
        cost_usd=spent.cost_usd,
        notes=result.notes + session.estimates[other].notes,
        incomplete=session.progress[other].with_stop_reason(result.incomplete),
    )
    return CorrectedBoard(result, leads)


def corrected_board(
    known: JudgeGrades, other: JudgeGrades, pool: Pool, sample: Sequence[str], command: str
) -> CorrectedBoard:
    """Returns the corrected leaderboard from the grades at hand, with no call to a judge.

    `command` is the one to recommend if the sample lacks grades.
    """
    sample_pool = pool.narrowed(queries=sample)
    # The queries with no results are known to score 0, so only the others are estimated.
    answered = pool.narrowed(queries=pool.answered_queries)
    answered_share = len(answered.queries) / len(pool.queries)
    sample_positions = np.searchsorted(answered.queries, sample_pool.queries)

    sample_status = other.pair_status(sample_pool.pairs)
    other_bounds = other.bounds(sample_pool, sample_status)
    known_bounds = known.bounds(answered, known.pair_status(answered.pairs))
    # Any fixed guess keeps the estimate valid, so the middle of a range will do for `known`.
    known_scores = {metric: (low + high) / 2 for metric, (low, high) in known_bounds.items()}

    estimates = {}
    for metric, sampled in other_bounds.items():
        rows = _estimate(known_scores[metric], sampled, sample_positions)
        estimates[metric] = _Estimates(*answered_share * np.clip(rows, 0, metric.measure.at_most))
    metric = next(iter(estimates))  # the deciding one
    deciding = estimates[metric]
    order = best_first(deciding.least[:, None], deciding.most[:, None])

    def leads_over(leader: int) -> _Estimates:
        rows = _leads_over(leader, known_scores[metric], other_bounds[metric], sample_positions)
        return _Estimates(*answered_share * rows)

    def uncorrected(bounds: Bounds, system: int) -> float | None:
        low, high = bounds[0][system], bounds[1][system]
        return answered_share * float(low.mean()) if np.allclose(low, high) else None

    leads = leads_over(order[0])
    systems = [
        CorrectedSystem(
            name=pool.systems[system],
            scores={str(name): rows.value(system) for name, rows in estimates.items()},
            ranges={
                str(name): rows.range(system)
                for name, rows in estimates.items()
                if rows.value(system) is None
            },
            intervals={str(name): rows.interval(system) for name, rows in estimates.items()},
            uncorrected={
                str(name): uncorrected(bounds, system) for name, bounds in known_bounds.items()
            },
            difference=leads.value(system),
            difference_interval=leads.interval(system),
        )
        for system in order
    ]
    too_few = not has_enough_queries(len(pool.queries))
    best = [
        system.name
        for system in systems
        if too_few or system.difference_interval[1] >= -EQUAL_WITHIN
    ]

    unfinished = sample_status.filter(IS_UNGRADED)["query_id"].unique().sort().to_list()
    settled = len(best) == 1 or bool((deciding.most - deciding.least).max() < _NEGLIGIBLE_RANGE)
    incomplete = other.why_incomplete(sample_status, settled=settled, command=command)
    if incomplete:
        subject = counted(len(unfinished), "query is", "queries are")
        incomplete = f"{subject} unfinished: {examples(unfinished, 50)}. {incomplete}"
    result = Correction(
        judge=known.judge.name,
        against=other.judge.name,
        metrics=[str(name) for name in estimates],
        systems=systems,
        best=best,
        queries=len(pool.queries),
        sample=list(sample_pool.queries),
        unfinished=unfinished,
        calls=0,
        estimate_usd=0.0,
        cost_usd=0.0,
        notes=_notes(answered, other),
        incomplete=incomplete,
    )
    over_old_leader = leads_over(int(best_first(*known_bounds[metric])[0]))
    return CorrectedBoard(
        result, {name: over_old_leader.interval(system) for system, name in enumerate(pool.systems)}
    )


def _notes(pool: Pool, other: JudgeGrades) -> list[str]:
    notes = sentences(pool.notes)
    if isinstance(other, LabelGrades) and not other.labelled_queries.issuperset(pool.queries):
        notes.append(
            f"{other.judge.name} has labels for only some queries. The estimates hold if those "
            "were chosen at random, as a sheet's are."
        )
    return notes


def _estimate(known: Floats, sampled: Bounds, sample_positions: Ints) -> Floats:
    """Returns the fields of `_Estimates` as rows, allowing for both ends of the sampled scores."""
    low, high = (correction.correct(known, scores, sample_positions) for scores in sampled)
    least, most = np.sort([low.value, high.value], axis=0)
    interval_ends = np.array([low.low, low.high, high.low, high.high])
    return np.array([least, most, interval_ends.min(axis=0), interval_ends.max(axis=0)])


def _leads_over(leader: int, known: Floats, sampled: Bounds, sample_positions: Ints) -> Floats:
    """Returns the same for each system minus the leader, from their differences on each query."""
    low, high = sampled
    others = np.arange(len(known)) != leader
    rows = np.zeros((4, len(known)))
    if others.any():
        differences = low[others] - high[leader], high[others] - low[leader]
        rows[:, others] = _estimate(known[others] - known[leader], differences, sample_positions)
    return rows
