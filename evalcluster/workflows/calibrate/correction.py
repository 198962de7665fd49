"""A leaderboard as another judge would give it, from that judge's grades on a sample of queries."""

from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, counted, examples
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.session import JudgingSession
from evalcluster.inputs.notes import sentences
from evalcluster.pool import Pool
from evalcluster.results.base import Interval
from evalcluster.stats import correction
from evalcluster.stats.bootstrap import EQUAL_WITHIN, FEWEST_QUERIES, best_first
from evalcluster.stats.rankings import Bounds, Floats, Ints
from evalcluster.workflows.calibrate.result import CorrectedSystem, Correction

_NEGLIGIBLE = 0.005  # a range of scores, beside the width of the intervals


def shared_pool(known: JudgeGrades, other: JudgeGrades) -> Pool:
    """The pool as both judges can read it, once the first is known to have graded some of it."""
    if known.judge.name == other.judge.name:
        raise SetupError(
            f"{other.judge.name} is the study's own judge. Name another, or give --judge."
        )
    pool = known.pool() if other.is_labels else other.pool_to_judge()
    known.require_grades(known.pair_status(pool.pairs))
    return pool


def draw(pool: Pool, count: int, seed: int, among: Container[str] | None = None) -> list[str]:
    drawn = [query for query in pool.shuffled_queries(seed) if among is None or query in among]
    if min(count, len(drawn)) < min(correction.SMALLEST_SAMPLE, len(pool.answered)):
        raise SetupError(
            f"Intervals need a sample of at least {correction.SMALLEST_SAMPLE} queries, "
            f"and this one would have {max(min(count, len(drawn)), 0)}."
        )
    return sorted(drawn[:count])


def sample_for(other: JudgeGrades, pool: Pool, count: int, seed: int) -> list[str]:
    """A file of labels can speak only for the queries that it has."""
    return draw(pool, count, seed, other.labelled_queries if other.is_labels else None)


def corrected(
    session: JudgingSession,
    known: JudgeGrades,
    other: JudgeGrades,
    pool: Pool,
    queries: Sequence[str],
    command: str,
) -> tuple[Correction, dict[str, Interval]]:
    """Buys the sample's grades, and is otherwise `estimated`."""
    session.buy({other: pool.narrowed(queries=queries).pairs})
    session.raise_errors()
    result, leads = estimated(known, other, pool, queries, command)
    paid = replace(
        result,
        notes=result.notes + session.estimates[other].notes,
        incomplete=session.progress[other].explain(result.incomplete),
        **session.totals(),
    )
    return paid, leads


def estimated(
    known: JudgeGrades, other: JudgeGrades, pool: Pool, queries: Sequence[str], command: str
) -> tuple[Correction, dict[str, Interval]]:
    """Also returns how far each system may be ahead of the first judge's own leader."""
    part, everything = pool.narrowed(queries=queries), len(pool.queries)
    pool = pool.narrowed(queries=pool.answered)
    share = len(pool.queries) / everything  # the other queries are known to score 0
    pair_status, sample = other.pair_status(part.pairs), np.searchsorted(pool.queries, part.queries)
    theirs = other.bounds(part, pair_status)
    # Any fixed guess keeps the estimate valid, so a range of the first judge's is simply halved.
    bounds = known.bounds(pool, known.pair_status(pool.pairs))
    ours = {metric: (low + high) / 2 for metric, (low, high) in bounds.items()}

    figures = {
        str(metric): share
        * np.clip(_estimate(ours[metric], theirs[metric], sample), 0, metric.measure.at_most)
        for metric in theirs
    }
    deciding = next(iter(theirs))
    order = best_first(*figures[str(deciding)].T[:2, :, None])
    old_leader = int(best_first(*bounds[deciding])[0])
    ahead, ahead_of_old = (
        share * _differences(ours[deciding], theirs[deciding], sample, leader)
        for leader in (order[0], old_leader)
    )

    def system(index: int) -> CorrectedSystem:
        own = {name: rows[index].tolist() for name, rows in figures.items()}
        ranges = {name: (f[0], f[1]) for name, f in own.items() if f[1] - f[0] > EQUAL_WITHIN}
        least, most, *interval = ahead[index].tolist()
        return CorrectedSystem(
            name=pool.systems[index],
            scores={name: None if name in ranges else f[0] for name, f in own.items()},
            ranges=ranges,
            intervals={name: (f[2], f[3]) for name, f in own.items()},
            uncorrected={
                str(metric): share * low[index].mean().item()
                if np.allclose(low[index], high[index])
                else None
                for metric, (low, high) in bounds.items()
            },
            difference=least if most - least <= EQUAL_WITHIN else None,
            difference_interval=(interval[0], interval[1]),
        )

    systems = [system(index) for index in order]
    unfinished = pair_status.filter(pl.col("grade").is_null())["query_id"].unique().sort().to_list()
    too_few = everything < FEWEST_QUERIES
    best = [s.name for s in systems if too_few or s.difference_interval[1] >= -EQUAL_WITHIN]
    slack = np.ptp(figures[str(deciding)][:, :2], axis=1).max()
    lacking = other.unfinished(pair_status, len(best) == 1 or slack < _NEGLIGIBLE, command)
    notes = sentences(pool.notes)
    if other.is_labels and not other.labelled_queries.issuperset(pool.queries):
        notes.append(
            f"{other.judge.name} has labels for only some queries. The estimates hold if those "
            "were chosen at random, as a sheet's are."
        )
    count = counted(len(unfinished), "query is", "queries are")
    named = f"{count} unfinished: {examples(unfinished, 50)}."
    result = Correction(
        judge=known.judge.name,
        against=other.judge.name,
        metrics=list(figures),
        systems=systems,
        best=best,
        queries=everything,
        sample=list(part.queries),
        unfinished=unfinished,
        notes=notes,
        incomplete=lacking and f"{named} {lacking}",
        calls=0,
        estimate_usd=0.0,
        cost_usd=0.0,
    )
    leads = zip(pool.systems, ahead_of_old[:, 2:].tolist(), strict=True)
    return result, {name: (low, high) for name, (low, high) in leads}


def _estimate(known: Floats, sampled: Bounds, sample: Ints) -> Floats:
    """For each row: the least and the most that missing grades allow, and the interval."""
    low, high = (correction.correct(known, scores, sample) for scores in sampled)
    values, ends = np.sort([low.value, high.value], axis=0), np.array([*low[1:], *high[1:]])
    return np.column_stack([*values, ends.min(axis=0), ends.max(axis=0)])


def _differences(known: Floats, sampled: Bounds, sample: Ints, leader: int) -> Floats:
    """Each system less the leader, estimated from their differences on each query."""
    (low, high), rest = sampled, np.arange(len(known)) != leader
    figures = np.zeros((len(known), 4))
    if rest.any():
        apart = low[rest] - high[leader], high[rest] - low[leader]
        figures[rest] = _estimate(known[rest] - known[leader], apart, sample)
    return figures
