"""A study's pool, grades and leaderboard, which every section of the report starts from."""

from dataclasses import dataclass, replace

import polars as pl

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.pool import Pool
from evalcluster.scoring.comparison import comparison_from_bounds
from evalcluster.scoring.results import Comparison
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Bounds


@dataclass(frozen=True)
class ScoredStudy:
    """A study under one judge."""

    grades: JudgeGrades
    pool: Pool
    pair_status: pl.DataFrame
    metric: Metric  # the deciding one
    bounds: Bounds  # the least and the most of its scores, as systems × queries
    board: Comparison

    @property
    def order(self) -> list[int]:
        """The positions of the pool's systems, best first."""
        positions = {name: position for position, name in enumerate(self.pool.systems)}
        return [positions[system.name] for system in self.board.systems]


def score_study(grades: JudgeGrades, seed: int, *, text: bool) -> ScoredStudy:
    """Scores the study from the grades at hand. Raises SetupError if there are none."""
    pool = grades.pool()
    if not text:  # a note's details list ids, and an id can be a query's very words
        pool = replace(pool, notes=[note.without_details() for note in pool.notes])
    pair_status = grades.pair_status(pool.pairs)
    grades.require_grades(pair_status)
    bounds = grades.bounds(pool, pair_status)
    board = comparison_from_bounds(grades, pool, pair_status, bounds, seed)
    deciding = next(iter(bounds))
    return ScoredStudy(grades, pool, pair_status, deciding, bounds[deciding], board)
