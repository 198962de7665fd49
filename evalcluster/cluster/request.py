"""What a job is asked to judge, and what a trial call tells its caller."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from evalcluster.cluster.progress import JudgeProgress
from evalcluster.errors import SetupError
from evalcluster.judges.judge import Judge, Pin
from evalcluster.store.judgments import StoredJudgments


@dataclass(frozen=True)
class JudgingRequest:
    """The pairs of one study that one judge is to grade."""

    study: str
    judge: Judge
    # The pairs to buy, grouped by query, with the columns in `tasks.DELTA_COLUMNS`.
    delta: pl.DataFrame
    # Adds the columns query, title and text to some rows of the delta.
    with_texts: Callable[[pl.DataFrame], pl.DataFrame]
    stored_judgments: StoredJudgments
    progress: JudgeProgress
    # Set by `Job.run_trial`: make one online call at a time, until the judge is seen to work.
    is_trial: bool = False

    @property
    def is_online(self) -> bool:
        """Whether workers make the calls, as opposed to the provider's batch service."""
        return self.judge.settings.mode == "online" or self.is_trial


class TrialResult(NamedTuple):
    """What came of `Job.run_trial`."""

    # The model that answered for a judge that was not pinned yet. None if none did.
    replied_pin: Pin | None = None
    # The set-up error that ended the trial. It is not recorded on the request's progress.
    error: SetupError | None = None
