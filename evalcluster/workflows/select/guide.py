"""Turns a cheap judge's grades into a feature that helps to predict the real judge's."""

import numpy as np
import polars as pl
from scipy.special import expit

from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.grading.pair_status import grade_array
from evalcluster.stats.rankings import Floats
from evalcluster.store.schema import HASHES

_SCORE_SCALE = 3  # a cross-encoder's scores are logits, most of them within a few times this


def guidance(guide: JudgeGrades, pairs: pl.DataFrame) -> Floats:
    """Returns how relevant the guide finds each pair, from 0 to 1; NaN where it has no grade."""
    top_grade = guide.judge.rubric.top_grade
    values = grade_array(guide.pair_status(pairs)) / top_grade
    if not isinstance(guide, ModelGrades):
        return values
    # Where the store has the grades' probabilities or a cross-encoder's score, those say more.
    rows = guide.stored_judgments.rows(["score", "probabilities"], pairs.select(HASHES))
    mean_grade = pl.col("probabilities").list.eval(pl.element() * pl.int_range(pl.len())).list.sum()
    from_probabilities = rows.select(mean_grade).to_numpy()[:, 0] / top_grade
    from_score = expit(rows["score"].to_numpy() / _SCORE_SCALE)
    for finer in (from_probabilities, from_score):
        values = np.where(np.isnan(finer), values, finer)
    return values
