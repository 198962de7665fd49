from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from evalcluster.cluster.progress import JudgeProgress
from evalcluster.judges.judge import Judge
from evalcluster.store.judgments import StoredJudgments


@dataclass(frozen=True)
class JudgingRequest:
    """A study's pairs for one judge."""

    study: str
    judge: Judge
    delta: pl.DataFrame  # with the columns in `tasks.DELTA`, grouped by query
    with_texts: Callable[[pl.DataFrame], pl.DataFrame]  # adds query, title and text to some of it
    stored_judgments: StoredJudgments
    tally: JudgeProgress
    is_trial: bool = False  # online, one call at a time, until the judge is seen to work
