from dataclasses import dataclass

import polars as pl

from evalcluster.cluster.tally import Tally
from evalcluster.judges.judge import Judge
from evalcluster.store.ledger import Ledger


@dataclass(frozen=True)
class Order:
    """A study's pairs for one judge."""

    study: str
    judge: Judge
    delta: pl.DataFrame  # with the columns in `tasks.DELTA`, grouped by query
    ledger: Ledger
    tally: Tally
    is_trial: bool = False  # online, one call at a time, until the judge is seen to work
