"""Makes a study's leaderboard from the grades that one judge has given so far."""

from collections.abc import Mapping

import polars as pl

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.pool import Pool
from evalcluster.results.base import fields_of
from evalcluster.scoring.leaderboard import leaderboard, metric_definitions
from evalcluster.scoring.results import Comparison, Leaderboard
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Bounds


def compare_systems(
    grades: JudgeGrades, pool: Pool, seed: int, job: str | None = None, command: str = "run"
) -> Comparison:
    """Returns the pool's leaderboard on the study's metrics, with the judge's coverage of it.

    `job` is the one that this command ran, whose grades count as judged rather than reused.
    `command` is the one to recommend if grades are missing.
    """
    pair_status = grades.pair_status(pool.pairs)
    bounds = grades.bounds(pool, pair_status)
    return comparison_from_bounds(grades, pool, pair_status, bounds, seed, job, command)


def comparison_from_bounds(
    grades: JudgeGrades,
    pool: Pool,
    pair_status: pl.DataFrame,
    bounds: Mapping[Metric, Bounds],
    seed: int,
    job: str | None = None,
    command: str = "run",
) -> Comparison:
    """Returns the same as `compare_systems`, for a caller that has the scores already."""
    board = study_leaderboard(grades, pool, bounds, seed)
    return Comparison(
        **fields_of(board, grades.coverage(pair_status, job)),
        notes=board.notes,
        incomplete=grades.why_incomplete(pair_status, settled=board.settled, command=command),
    )


def study_leaderboard(
    grades: JudgeGrades, pool: Pool, bounds: Mapping[Metric, Bounds], seed: int
) -> Leaderboard:
    """Returns a leaderboard with the study's attributes and preferences."""
    return leaderboard(
        pool,
        bounds,
        seed,
        definitions=metric_definitions(list(bounds), grades.judge.relevant_from, pooled=True),
        attributes=grades.workspace.config.attributes,
        prefer=grades.workspace.settings.prefer,
    )
