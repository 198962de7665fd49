"""The leaderboard from the grades at hand."""

from collections.abc import Mapping

import polars as pl

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.pool import Pool
from evalcluster.results.base import combined
from evalcluster.scoring.leaderboard import define, leaderboard
from evalcluster.scoring.results import Comparison, Leaderboard
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Bounds


def compare(
    judge_grades: JudgeGrades, pool: Pool, seed: int, job: str | None = None, command: str = "run"
) -> Comparison:
    """`job` is the one that this command ran, whose grades count as judged rather than reused."""
    pair_status = judge_grades.pair_status(pool.pairs)
    return comparison(
        judge_grades, pool, pair_status, judge_grades.bounds(pool, pair_status), seed, job, command
    )


def comparison(
    judge_grades: JudgeGrades,
    pool: Pool,
    pair_status: pl.DataFrame,
    bounds: Mapping[Metric, Bounds],
    seed: int,
    job: str | None = None,
    command: str = "run",
) -> Comparison:
    board = board_of(judge_grades, pool, bounds, seed)
    coverage = judge_grades.coverage(pair_status, pl.col("runs") > 0, job)
    incomplete = judge_grades.unfinished(pair_status, board.settled, command)
    return combined(Comparison, board, **coverage, incomplete=incomplete)


def board_of(
    judge_grades: JudgeGrades, pool: Pool, bounds: Mapping[Metric, Bounds], seed: int
) -> Leaderboard:
    definitions = define(list(bounds), judge_grades.judge.relevant_from, pooled=True)
    attributes, prefer = judge_grades.workspace.attributes, judge_grades.workspace.settings.prefer
    return leaderboard(pool, bounds, definitions, seed, attributes, prefer=prefer)
