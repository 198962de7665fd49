"""The leaderboard on any metric, listed in the study or not, and the price of what it lacks."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, counted, examples
from evalcluster.grading.estimate import estimate_at_hand
from evalcluster.grading.judge_grades import JudgeGrades, grades_of
from evalcluster.pool import Pool
from evalcluster.scoring.analysis_results import Shortfall
from evalcluster.stats.metrics import UNPOOLED, Metric, parse_metric
from evalcluster.stats.rankings import Bounds
from evalcluster.workspace.workspace import Workspace


class GradesOnMetrics(JudgeGrades):
    """The gradebook of a study that has been given other metrics for one command.

    A metric is scored on the study's pool, or on the pool at its own cut-off if that is deeper. So
    its score never depends on what else is asked for.
    """

    def __init__(self, workspace: Workspace, judge: str | None, metrics: Sequence[str]) -> None:
        """`study` must be newly opened, since its settings change."""
        settings = workspace.settings
        asked = list(dict.fromkeys(map(parse_metric, metrics or settings.metrics)))
        self._own_depth, self._is_depth_set = settings.pool_depth, bool(settings.depth)
        for metric in asked:
            if not metric.cutoff and not settings.depth:
                raise SetupError(
                    f"{metric} has no cut-off. Write {metric}@{self._own_depth}, or set depth in "
                    "the study."
                )
        self._depth = max(map(self._depth_for, asked))
        self._deeper = [str(m) for m in asked if self._depth_for(m) > self._own_depth]
        # With the study's own cut-offs, the pool is the one that the store may already have.
        if self._deeper or not {metric.cutoff for metric in asked} <= {None, *settings.cutoffs}:
            changed = {"metrics": [str(metric) for metric in asked], "depth": self._depth}
            workspace.settings = settings.model_copy(update=changed)
        super().__init__(workspace, workspace.judge(judge))
        self.metrics = asked

    def _depth_for(self, metric: Metric) -> int:
        return max(self._own_depth, metric.cutoff or 0)

    def bounds(self, pool: Pool, pair_status: pl.DataFrame) -> dict[Metric, Bounds]:
        if all(self._depth_for(metric) == self._depth for metric in self.metrics):
            return super().bounds(pool, pair_status)
        rankings, grades = pool.rankings(), grades_of(pair_status)
        bounds = {}
        for metric in self.metrics:
            top, pooled = rankings.top(self._depth_for(metric)), np.full_like(grades, UNPOOLED)
            pooled[top.pair] = grades[top.pair]
            bounds[metric] = metric.bounds(top, pooled, *self.scale)
        return bounds

    def unfinished(
        self, pair_status: pl.DataFrame, settled: bool = True, command: str = "run"
    ) -> str | None:
        why = super().unfinished(pair_status, settled, command)
        if not why or not self._deeper or self.is_labels:
            return why
        depth = f" and set depth = {self._depth}" * self._is_depth_set
        return (
            f"{counted(pair_status['grade'].null_count(), 'pair has', 'pairs have')} no grade. To "
            f"judge them, add {', '.join(self._deeper)} to the study's metrics{depth}, then run "
            f"`evalcluster {command}`."
        )

    def shortfall(self, pool: Pool, pair_status: pl.DataFrame) -> Shortfall | None:
        ungraded = pair_status["grade"].is_null()
        if not ungraded.any():
            return None
        price = None
        if not self.is_labels:
            with suppress(SetupError):  # neither the store nor the files have the texts
                price = estimate_at_hand(self, pool, pair_status)
        first = pool.ranks["rank"].filter(ungraded.gather(pool.ranks["pair"])).to_numpy().min()
        return Shortfall(
            depth=self._depth,
            judged_depth=int(first) - 1,
            pairs=int(ungraded.sum()),
            estimate=price,
        )

    def depth_notes(self, pool: Pool) -> list[str]:
        if not self._deeper:
            return []
        notes = [
            f"The study's depth is {self._own_depth}. Each deeper metric is scored on the pool at "
            f"its own cut-off: {', '.join(self._deeper)}."
        ]
        ends = pool.ranks.group_by("system").agg(pl.col("rank").max()).sort("system").rows()
        if short := [f"{pool.systems[one]} ({end})" for one, end in ends if end < self._depth]:
            notes.append(f"Runs that end before rank {self._depth}: {examples(short, 5)}.")
        return notes
