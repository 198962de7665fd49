"""Scores the systems under two judges, on the queries that both have graded completely."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.pair_status import IS_UNGRADED
from evalcluster.inputs.columns import IDS
from evalcluster.inputs.labels import grades_by_id
from evalcluster.pool import Pool
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Floats


class GradedPairs(NamedTuple):
    """Some pairs as one judge has graded them."""

    grades: JudgeGrades
    pairs: pl.DataFrame  # with query_id, doc_id and grade


class SideBySide(NamedTuple):
    pool: Pool  # narrowed to the queries that both judges have graded
    scores: dict[Metric, Floats]  # 2 judges × systems × queries; the deciding metric first


def side_by_side(
    pool: Pool, first: GradedPairs, second: GradedPairs, unanswered: Collection[str] = ()
) -> SideBySide | None:
    """Returns both judges' scores, or None if no query is graded completely by both.

    The `unanswered` queries count too, as 0 for every system.
    """
    ids = pool.pairs.select(IDS)
    sides = [
        GradedPairs(side.grades, ids.with_columns(grades_by_id(side.pairs, ids)))
        for side in (first, second)
    ]
    complete = set(pool.answered_queries)
    for side in sides:
        lacking = side.pairs.filter(IS_UNGRADED | ~side.grades.covers_query)
        complete -= set(lacking["query_id"].unique())
    if not complete:
        return None
    narrowed = pool.narrowed(queries=complete.union(unanswered))
    is_kept = pl.col("query_id").is_in(list(complete))
    first_bounds, second_bounds = (
        side.grades.bounds(narrowed, side.pairs.filter(is_kept)) for side in sides
    )
    # No grade is missing here, so either end of the bounds is the score.
    scores = {
        metric: np.array([first_bounds[metric][0], second_bounds[metric][0]])
        for metric in first_bounds
    }
    return SideBySide(narrowed, scores)
