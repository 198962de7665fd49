"""Draws the pairs that a drift check grades again."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.grading.pair_status import IS_REPEAT, IS_UNGRADED
from evalcluster.inputs.columns import IDS
from evalcluster.matching import Lookup, keys_of, repeats
from evalcluster.pool import Pool
from evalcluster.store.schema import HASHES


@dataclass(frozen=True)
class Sample:
    """Some of a judge's graded pairs."""

    pool: Pool  # the whole pool, down to the deciding metric's cut-off
    pairs: pl.DataFrame  # ids and any hashes, with the stored `grade` and whether it is a `repeat`

    @property
    def wanted(self) -> pl.DataFrame:
        """The pairs with no grades, as they are given to the judge that re-scores them."""
        return self.pairs.drop("grade", "repeat")


def draw_sample(
    grades: JudgeGrades,
    pool: Pool,
    size: int,
    seed: int,
    labelled: list[set[str]],
    forgotten: set[str],
) -> Sample:
    """Returns `size` graded pairs, taking whole queries in a seeded order. The last may be cut.

    Whole queries let the two judges' leaderboards be compared. `labelled` holds the queries of each
    `labels` judge in the check, and those come first. Pairs below the deciding metric's cut-off
    come only when the queries run out. Pairs that repeat a sampled text come along for free, and
    documents with a `forgotten` hash stay out.
    """
    cutoff = grades.workspace.settings.parsed_metrics[0].cutoff
    pair_status = grades.pair_status(pool.pairs)
    grades.require_grades(pair_status)

    def files_lacking(query: str) -> int:
        return sum(query not in queries for queries in labelled)

    query_order = pl.Enum(sorted(pool.shuffled_queries(seed), key=files_lacking))
    is_deep = np.ones(pair_status.height, bool)
    is_deep[pool.rankings().top(cutoff).pair] = False
    tiebreak = np.random.default_rng(seed).random(pair_status.height)
    candidates = pair_status.with_columns(is_deep=is_deep, tiebreak=tiebreak)
    candidates = candidates.filter(~IS_UNGRADED, grades.covers_query)
    if "doc_hash" in candidates.columns:
        candidates = candidates.filter(~pl.col("doc_hash").is_in(list(forgotten)))
    candidates = candidates.sort("is_deep", pl.col("query_id").cast(query_order), "tiebreak")

    keys = keys_of(*candidates[HASHES if isinstance(grades, ModelGrades) else IDS])
    candidates = candidates.with_columns(repeat=repeats(keys))
    chosen_keys = keys[candidates.select(~IS_REPEAT).to_series().to_numpy()][:size]
    pairs = candidates.filter(Lookup(chosen_keys).find(keys) >= 0).sort(IDS)
    return Sample(pool.narrowed(depth=cutoff), pairs.select(*pool.pairs.columns, "grade", "repeat"))
