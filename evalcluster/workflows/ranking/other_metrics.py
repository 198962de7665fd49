"""The leaderboard on any metric, listed in the study or not, and the price of what it lacks."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, counted, examples
from evalcluster.pool import Pool
from evalcluster.results import combined
from evalcluster.results.analysis import PricedComparison, Shortfall
from evalcluster.stats.metrics import UNPOOLED, Metric, parse_metric
from evalcluster.stats.rankings import Bounds
from evalcluster.workflows.grades.gradebook import Gradebook, grades_of
from evalcluster.workflows.grades.plan import estimate_at_hand
from evalcluster.workflows.ranking.compare import comparison
from evalcluster.workflows.workspace.workspace import Workspace


class MetricsBook(Gradebook):
    """The gradebook of a study that has been given other metrics for one command.

    A metric is scored on the study's pool, or on the pool at its own cut-off if that is deeper. So
    its score never depends on what else is asked for.
    """

    def __init__(self, study: Workspace, judge: str | None, metrics: Sequence[str]) -> None:
        """`study` must be newly opened, since its settings change."""
        settings = study.settings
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
            study.settings = settings.model_copy(update=changed)
        super().__init__(study, study.judge(judge))
        self.metrics = asked

    def _depth_for(self, metric: Metric) -> int:
        return max(self._own_depth, metric.cutoff or 0)

    def bounds(self, pool: Pool, standing: pl.DataFrame) -> dict[Metric, Bounds]:
        if all(self._depth_for(metric) == self._depth for metric in self.metrics):
            return super().bounds(pool, standing)
        rankings, grades = pool.rankings(), grades_of(standing)
        bounds = {}
        for metric in self.metrics:
            top, pooled = rankings.top(self._depth_for(metric)), np.full_like(grades, UNPOOLED)
            pooled[top.pair] = grades[top.pair]
            bounds[metric] = metric.bounds(top, pooled, *self.scale)
        return bounds

    def unfinished(
        self, standing: pl.DataFrame, settled: bool = True, command: str = "run"
    ) -> str | None:
        why = super().unfinished(standing, settled, command)
        if not why or not self._deeper or self.is_labels:
            return why
        depth = f" and set depth = {self._depth}" * self._is_depth_set
        return (
            f"{counted(standing['grade'].null_count(), 'pair has', 'pairs have')} no grade. To "
            f"judge them, add {', '.join(self._deeper)} to the study's metrics{depth}, then run "
            f"`evalcluster {command}`."
        )

    def shortfall(self, pool: Pool, standing: pl.DataFrame) -> Shortfall | None:
        ungraded = standing["grade"].is_null()
        if not ungraded.any():
            return None
        price = None
        if not self.is_labels:
            with suppress(SetupError):  # neither the store nor the files have the texts
                price = estimate_at_hand(self, pool, standing)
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


def compare_on(
    study: Workspace, judge: str | None, metrics: Sequence[str], seed: int
) -> PricedComparison:
    """With no `metrics`, on the study's own."""
    book = MetricsBook(study, judge, metrics)
    pool = book.pool()
    standing = book.standing(pool.pairs)
    board = comparison(book, pool, standing, book.bounds(pool, standing), seed)
    missing = book.shortfall(pool, standing) if board.pool.pending or board.pool.failed else None
    notes = board.notes + book.depth_notes(pool)
    return combined(PricedComparison, board, missing=missing, notes=notes)
