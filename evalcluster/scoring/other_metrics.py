"""Scores a study on any metrics, listed in its settings or not, and prices the grades they lack."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.grading.estimate import estimate_missing
from evalcluster.grading.judge_grades import no_grade_for
from evalcluster.grading.model_grades import ModelGrades
from evalcluster.grading.open_grades import open_grades
from evalcluster.grading.pair_status import grade_array
from evalcluster.scoring.analysis_results import Shortfall
from evalcluster.stats.metrics import UNPOOLED, Metric, parse_metric
from evalcluster.stats.rankings import Bounds
from evalcluster.workspace.workspace import Workspace


class MetricScorer:
    """A judge's grades for the pool that some metrics need.

    A metric is scored on the study's pool, or on the pool at its own cut-off if that is deeper. So
    its score never depends on which other metrics are asked for.
    """

    def __init__(self, workspace: Workspace, judge: str | None, metrics: Sequence[str]) -> None:
        """With no `metrics`, it takes the study's own."""
        self._settings = settings = workspace.settings
        self.metrics = list(dict.fromkeys(map(parse_metric, metrics or settings.metrics)))
        for metric in self.metrics:
            if not metric.cutoff and not settings.depth:
                raise SetupError(
                    f"{metric} has no cut-off. Write {metric}@{settings.pool_depth}, or set depth "
                    "in the study."
                )
        self._depth = max(map(self._depth_for, self.metrics))
        self._deeper_metrics = [
            str(metric) for metric in self.metrics if self._depth_for(metric) > settings.pool_depth
        ]
        # With the study's own cut-offs the settings stay, so that the store's snapshot can serve.
        cutoffs = {metric.cutoff for metric in self.metrics if metric.cutoff}
        if self._deeper_metrics or not cutoffs <= settings.cutoffs:
            names = [str(metric) for metric in self.metrics]
            workspace = workspace.with_settings(metrics=names, depth=self._depth)
        self.grades = open_grades(workspace, judge)
        self.pool = self.grades.pool()
        self.pair_status = self.grades.pair_status(self.pool.pairs)

    def bounds(self) -> dict[Metric, Bounds]:
        """Returns the least and the most of each metric's scores, as systems × queries."""
        if all(self._depth_for(metric) == self._depth for metric in self.metrics):
            return self.grades.bounds(self.pool, self.pair_status, self.metrics)
        rankings = self.pool.rankings()
        all_grades = grade_array(self.pair_status)
        bounds = {}
        for metric in self.metrics:
            top = rankings.top(self._depth_for(metric))
            pooled_grades = np.full_like(all_grades, UNPOOLED)
            pooled_grades[top.pair] = all_grades[top.pair]
            bounds[metric] = metric.bounds(top, pooled_grades, *self.grades.scale)
        return bounds

    def why_incomplete(self, *, settled: bool) -> str | None:
        """Returns why a result on these metrics is incomplete and what to do, or None."""
        reason = self.grades.why_incomplete(self.pair_status, settled=settled)
        if not (reason and self._deeper_metrics and isinstance(self.grades, ModelGrades)):
            return reason
        # `run` alone would not judge pairs below the study's depth.
        change = f"add {', '.join(self._deeper_metrics)} to the study's metrics"
        if self._settings.depth:
            change += f" and set depth = {self._depth}"
        problem = no_grade_for(self.pair_status["grade"].null_count())
        return f"{problem}. To judge them, {change}, then run `evalcluster run`."

    def shortfall(self) -> Shortfall | None:
        """Returns how many grades are missing and what they would cost, or None if none is."""
        is_ungraded = self.pair_status["grade"].is_null()
        if not is_ungraded.any():
            return None
        estimate = None
        if isinstance(self.grades, ModelGrades):
            with suppress(SetupError):  # neither the store nor the files have the texts
                estimate = estimate_missing(self.grades, self.pool, self.pair_status)
        ranks = self.pool.ranks
        ungraded_ranks = ranks["rank"].filter(is_ungraded.gather(ranks["pair"]))
        return Shortfall(
            depth=self._depth,
            judged_depth=int(ungraded_ranks.to_numpy().min()) - 1,
            pairs=int(is_ungraded.sum()),
            estimate=estimate,
        )

    def depth_notes(self) -> list[str]:
        """Returns notes on the metrics that look below the study's depth."""
        if not self._deeper_metrics:
            return []
        notes = [
            f"The study's depth is {self._settings.pool_depth}. Each deeper metric is scored on "
            f"the pool at its own cut-off: {', '.join(self._deeper_metrics)}."
        ]
        last_ranks = self.pool.ranks.group_by("system").agg(pl.col("rank").max()).sort("system")
        short_runs = [
            f"{self.pool.systems[system]} ({last_rank})"
            for system, last_rank in last_ranks.rows()
            if last_rank < self._depth
        ]
        if short_runs:
            notes.append(f"Runs that end before rank {self._depth}: {examples(short_runs, 5)}.")
        return notes

    def _depth_for(self, metric: Metric) -> int:
        return max(self._settings.pool_depth, metric.cutoff or 0)
