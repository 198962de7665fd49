"""Filters for a pair status: the frame that says how each pair stands with one judge.

`JudgeGrades.pair_status` makes it, by adding these columns to a frame of pairs:

    grade          null if the pair has none
    job            the job that bought the grade
    repeat         an earlier pair has the same texts, so this one needs no call of its own
    runs           in how many commands the pair has failed
    failed_now     it has failed during this command
    kind, message  of its latest failure
"""

import polars as pl

from evalcluster.stats.rankings import Floats

# After failing in this many commands, a pair is tried again only with --retry-failed.
MOST_FAILED_RUNS = 3

IS_UNGRADED = pl.col("grade").is_null()
HAS_FAILED = pl.col("runs") > 0
IS_GIVEN_UP = pl.col("runs") >= MOST_FAILED_RUNS
IS_REPEAT = pl.col("repeat")


def can_be_tried(retry_failed: bool) -> pl.Expr:
    """Selects the pairs that have no grade, and that this command may still send."""
    return IS_UNGRADED & ~pl.col("failed_now") & (~IS_GIVEN_UP | retry_failed)


def to_buy(retry_failed: bool) -> pl.Expr:
    """Selects the delta: the pairs that can be tried, without the repeats."""
    return can_be_tried(retry_failed) & ~IS_REPEAT


def grade_array(pair_status: pl.DataFrame) -> Floats:
    """Returns the grades as an array, with NaN where there is none."""
    return pair_status["grade"].cast(pl.Float64).to_numpy()
