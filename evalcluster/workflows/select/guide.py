"""A cheap judge's view of the pool, which helps to foresee the real judge's."""

import numpy as np
import polars as pl
from scipy.special import expit

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.stats.rankings import Floats
from evalcluster.store.schema import HASHES


def guidance(guide: JudgeGrades, pairs: pl.DataFrame) -> Floats:
    """For each pair, a value from 0 to 1; NaN where the guide has no grade."""
    top = guide.judge.rubric.top_grade
    values: Floats = guide.pair_status(pairs)["grade"].cast(pl.Float64).to_numpy() / top
    if not guide.is_labels:  # a cross-encoder's score, or probabilities, say more than a grade
        rows = guide.stored_judgments.rows(["score", "probabilities"], pairs.select(HASHES))
        mean = pl.col("probabilities").list.eval(pl.element() * pl.int_range(pl.len())).list.sum()
        expected, score = rows.select(mean).to_numpy()[:, 0] / top, rows["score"].to_numpy()
        for finer in (expected, expit(score / 3)):
            values = np.where(np.isnan(finer), values, finer)
    return values
