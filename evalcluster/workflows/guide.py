"""A cheap judge's view of the pool, which helps to foresee the real judge's."""

import numpy as np
import polars as pl
from scipy.special import expit

from evalcluster.pool import TEXTS
from evalcluster.stats.rankings import Floats, Ints
from evalcluster.workflows.gradebook import Gradebook
from evalcluster.workflows.spending import Spending


def guidance(spending: Spending, guide: Gradebook, pairs: pl.DataFrame, wanted: Ints) -> Floats:
    """Has the guide judge the wanted pairs. Gives every pair a value from 0 to 1, or NaN."""
    own, top = pairs[wanted], guide.judge.rubric.top_grade
    spending.buy({guide: own})
    spending.raise_errors()
    values = np.full(pairs.height, np.nan)
    values[wanted] = guide.standing(own)["grade"].cast(pl.Float64).to_numpy() / top
    if not guide.is_labels:  # a cross-encoder's score, or probabilities, say more than a grade
        rows = guide.ledger.rows(["score", "probabilities"], own.select(TEXTS))
        mean = pl.col("probabilities").list.eval(pl.element() * pl.int_range(pl.len())).list.sum()
        for finer in (
            rows.select(mean).to_numpy()[:, 0] / top,
            expit(rows["score"].to_numpy() / 3),
        ):
            values[wanted] = np.where(np.isnan(finer), values[wanted], finer)
    return values
