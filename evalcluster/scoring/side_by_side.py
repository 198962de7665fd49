"""Two judges' scores, on the queries that both have graded whole."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.inputs.labels import grades_by_id
from evalcluster.pool import IDS, Pool
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Floats

Side = tuple[JudgeGrades, pl.DataFrame]  # with ids and `grade`, for any pairs


class SideBySide(NamedTuple):
    pool: Pool  # of those queries
    scores: dict[Metric, Floats]  # 2 × systems × queries; the deciding metric first


def side_by_side(
    pool: Pool, ours: Side, theirs: Side, unanswered: Collection[str] = ()
) -> SideBySide | None:
    """None if there is no such query. The `unanswered` count too, as 0 for every system."""
    ids = pool.pairs.select(IDS)
    sides = [
        (judge_grades, ids.with_columns(grades_by_id(own, ids)))
        for judge_grades, own in (ours, theirs)
    ]
    whole = set(pool.answered)
    for judge_grades, own in sides:
        whole -= set(
            own.filter(pl.col("grade").is_null() | ~judge_grades.covers_query)["query_id"].unique()
        )
    if not whole:
        return None
    part, kept = pool.narrowed(queries=whole.union(unanswered)), pl.col("query_id").is_in([*whole])
    first, second = (judge_grades.bounds(part, own.filter(kept)) for judge_grades, own in sides)
    return SideBySide(part, {m: np.array([first[m][0], second[m][0]]) for m in first})
