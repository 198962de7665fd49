"""The pairs that a drift check grades again."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.matching import Lookup, keys_of, repeats
from evalcluster.pool import IDS, Pool
from evalcluster.store.schema import HASHES


@dataclass(frozen=True)
class Sample:
    pool: Pool  # down to the deciding metric's cut-off
    pairs: pl.DataFrame  # ids and any hashes, with the stored `grade` and whether it is a `repeat`

    @property
    def wanted(self) -> pl.DataFrame:
        return self.pairs.drop("grade", "repeat")


def draw_sample(
    judge_grades: JudgeGrades,
    pool: Pool,
    size: int,
    seed: int,
    first: list[set[str]],
    gone: set[str],
) -> Sample:
    """Whole queries in a seeded order, so that leaderboards can be compared; the last may be cut.

    Pairs below the deciding metric's cut-off come only when the queries run out. Repeated text
    comes along free, and documents whose hashes are `gone` stay out. `first` holds the queries
    that each labels judge has, which come before the others.
    """
    cutoff = judge_grades.metrics[0].cutoff
    pair_status = judge_grades.pair_status(pool.pairs)
    judge_grades.require_grades(pair_status)
    queries = sorted(pool.shuffled_queries(seed), key=lambda q: sum(q not in own for own in first))
    order = pl.col("query_id").cast(pl.Enum(queries))
    key = IDS if judge_grades.is_labels else HASHES
    shallow = np.zeros(pair_status.height, bool)
    shallow[pool.rankings().top(cutoff).pair] = True
    graded = (
        pair_status.with_columns(
            shallow=shallow, luck=np.random.default_rng(seed).random(len(shallow))
        )
        .filter(pl.col("grade").is_not_null(), judge_grades.covers_query)
        .filter(
            ~pl.col("doc_hash").is_in(list(gone)) if "doc_hash" in pair_status.columns else True
        )
        .sort(~pl.col("shallow"), order, "luck")
    )
    keys = keys_of(*graded[key])
    graded = graded.with_columns(repeat=repeats(keys))
    chosen = keys[~graded["repeat"].to_numpy()][:size]
    pairs = graded.filter(Lookup(chosen).find(keys) >= 0).sort(IDS)
    return Sample(pool.narrowed(depth=cutoff), pairs.select(*pool.pairs.columns, "grade", "repeat"))
