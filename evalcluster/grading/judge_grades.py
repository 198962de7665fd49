"""The grades that one judge has given a study's pairs, whether it is a model or a file."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import polars as pl

from evalcluster.errors import SetupError, counted
from evalcluster.grading.pair_status import HAS_FAILED, IS_REPEAT, IS_UNGRADED, grade_array
from evalcluster.grading.results import Coverage, Failure, PoolCounts
from evalcluster.inputs.columns import IDS
from evalcluster.judges.judge import Judge
from evalcluster.pool import Pool
from evalcluster.stats.metrics import Metric
from evalcluster.stats.rankings import Bounds
from evalcluster.workspace.pool_source import PoolNeed
from evalcluster.workspace.workspace import Workspace

_MOST_FAILURES_LISTED = 20


class JudgeGrades(ABC):
    """One judge's grades for a study. `grades_of_judge` makes the right subclass."""

    def __init__(self, workspace: Workspace, judge: Judge) -> None:
        self.workspace = workspace
        self.judge = judge

    @property
    @abstractmethod
    def identity(self) -> str:
        """A name that two judges share only if they give the same grades."""

    @property
    @abstractmethod
    def pinned_checkpoint(self) -> str | None:
        """The checkpoint's name; None for labels, and until a model is pinned."""

    @property
    @abstractmethod
    def covers_query(self) -> pl.Expr:
        """Selects the pairs of the queries that this judge grades: for a model, all of them."""

    @abstractmethod
    def pool(self, need: PoolNeed = PoolNeed.HASHES_OR_SAVED) -> Pool:
        """Returns the workspace's pool in the form that this judge's grades are looked up by."""

    @abstractmethod
    def pair_status(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Adds each pair's grade and failures. `grading/pair_status.py` lists the columns."""

    @abstractmethod
    def cost_of(self, pairs: pl.DataFrame) -> float | None:
        """Returns what any command has paid for these pairs, or None if the price was unknown."""

    @abstractmethod
    def reasonings(self, pairs: pl.DataFrame) -> list[str | None]:
        """Returns the reasoning that came with each pair's grade, or None if none did."""

    @abstractmethod
    def why_incomplete(
        self, pair_status: pl.DataFrame, *, settled: bool = True, command: str = "run"
    ) -> str | None:
        """Returns why a result on these pairs is incomplete and what to do, or None if it is not.

        `settled` says that no missing grade could change the answer. `command` is the one to
        recommend.
        """

    @abstractmethod
    def _was_judged_by(self, job: str | None) -> pl.Expr:
        """Selects, among the graded pairs, those that count as judged now rather than reused."""

    @property
    def scale(self) -> tuple[int, int]:
        """The grade from which a document is relevant, and the highest grade."""
        return self.judge.relevant_from, self.judge.rubric.top_grade

    def bounds(
        self, pool: Pool, pair_status: pl.DataFrame, metrics: Sequence[Metric] | None = None
    ) -> dict[Metric, Bounds]:
        """Returns the least and the most that each system can score on each query.

        The two are equal where no grade is missing. By default the metrics are the study's.
        """
        rankings = pool.rankings()
        grades = grade_array(pair_status)
        return {
            metric: metric.bounds(rankings, grades, *self.scale)
            for metric in metrics or self.workspace.settings.parsed_metrics
        }

    def require_grades(self, pair_status: pl.DataFrame) -> None:
        """Raises SetupError if none of the pairs has a grade."""
        if pair_status["grade"].null_count() == pair_status.height:
            raise SetupError(
                f"The judge {self.judge.name} has graded none of this pool. Run `evalcluster run`."
            )

    def coverage(
        self, pair_status: pl.DataFrame, job: str | None = None, failed: pl.Expr = HAS_FAILED
    ) -> Coverage:
        """Counts the pairs that are reused, judged, failed and pending.

        The grades of `job` count as judged. Of the ungraded pairs, those that `failed` selects
        count as failed.
        """
        is_failed = IS_UNGRADED & failed
        judged_count, failed_count, pending_count = pair_status.select(
            judged=(~IS_UNGRADED & self._was_judged_by(job)).sum(),
            failed=is_failed.sum(),
            pending=(IS_UNGRADED & ~is_failed & ~IS_REPEAT).sum(),
        ).row(0)
        counts = PoolCounts(
            pairs=pair_status.height,
            reused=pair_status.height - judged_count - failed_count - pending_count,
            judged=judged_count,
            failed=failed_count,
            pending=pending_count,
        )
        listed = pair_status.filter(is_failed).head(_MOST_FAILURES_LISTED)
        return Coverage(
            judge=self.judge.name,
            checkpoint=self.pinned_checkpoint,
            pool=counts,
            failures=[Failure(*row) for row in listed[*IDS, "kind", "message", "runs"].rows()],
        )


def no_grade_for(count: int) -> str:
    """Returns words such as "3 pairs have no grade", which start a reason for being incomplete."""
    return f"{counted(count, 'pair has', 'pairs have')} no grade"
