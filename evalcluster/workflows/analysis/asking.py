"""Questions on any metric, listed in the study or not, with the price of the grades they lack."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from evalcluster.errors import SetupError, counted, examples
from evalcluster.pool import Pool
from evalcluster.results import combined
from evalcluster.results.analysis import Answer, PricedComparison, Shortfall
from evalcluster.stats.metrics import UNPOOLED, Bounds, Metric, parse_metric
from evalcluster.workflows.grades.gradebook import Gradebook
from evalcluster.workflows.grades.plan import estimate
from evalcluster.workflows.ranking.compare import compare
from evalcluster.workflows.ranking.leaderboard import define
from evalcluster.workflows.workspace.workspace import Workspace

A = TypeVar("A", bound=Answer)


class Asking(Gradebook):
    """The gradebook of a study that has been given other metrics for one command.

    A metric is scored on the study's pool, or on the pool at its own cut-off if that is deeper. So
    its score never depends on what else is asked for.
    """

    def __init__(self, study: Workspace, judge: str | None, metrics: Sequence[str]) -> None:
        """`study` must be newly opened, since its settings change."""
        settings = study.settings
        self.metrics = list(dict.fromkeys(map(parse_metric, metrics or settings.metrics)))
        self._own_depth, self._is_depth_set = settings.pool_depth, bool(settings.depth)
        for metric in self.metrics:
            if not metric.cutoff and not settings.depth:
                raise SetupError(
                    f"{metric} has no cut-off. Write {metric}@{self._own_depth}, or set depth in "
                    "the study."
                )
        self._depth = max(map(self._depth_for, self.metrics))
        self._deeper = [str(m) for m in self.metrics if self._depth_for(m) > self._own_depth]
        asked = {"metrics": [str(metric) for metric in self.metrics], "depth": self._depth}
        study.settings = settings.model_copy(update=asked)
        super().__init__(study, study.judge(judge))

    def _depth_for(self, metric: Metric) -> int:
        return max(self._own_depth, metric.cutoff or 0)

    def bounds(self, pool: Pool, standing: pl.DataFrame) -> dict[Metric, Bounds]:
        if all(self._depth_for(metric) == self._depth for metric in self.metrics):
            return super().bounds(pool, standing)
        rankings, grades = pool.rankings(), standing["grade"].cast(pl.Float64).to_numpy()
        scale, bounds = (self.judge.relevant_from, self.judge.rubric.top_grade), {}
        for metric in self.metrics:
            top, pooled = rankings.top(self._depth_for(metric)), np.full_like(grades, UNPOOLED)
            pooled[top.pair] = grades[top.pair]
            bounds[metric] = metric.bounds(top, pooled, *scale)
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
            with suppress(SetupError):  # without the input files, the store alone is read
                price = estimate(self, pool.pairs, retry_failed=True)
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
    book = Asking(study, judge, metrics)
    pool = book.pool()
    board = compare(book, pool, seed)
    counts = board.pool
    lacking = counts.pending or counts.failed
    missing = book.shortfall(pool, book.standing(pool.pairs)) if lacking else None
    notes = board.notes + book.depth_notes(pool)
    return combined(PricedComparison, board, missing=missing, notes=notes)


class Question:
    """What a follow-up question starts from: the grades at hand, on one metric."""

    def __init__(self, study: Workspace, judge: str | None, metric: str | None) -> None:
        self.book = Asking(study, judge, [metric or study.settings.metrics[0]])
        self.metric, self.pool = self.book.metrics[0], self.book.pool()
        self.standing = self.book.standing(self.pool.pairs)
        self.book.require_grades(self.standing)

    @cached_property
    def bounds(self) -> Bounds:
        return self.book.bounds(self.pool, self.standing)[self.metric]

    def answered(self, answer: A, settled: bool) -> A:
        """Adds what is missing. `settled` says that no missing grade could change the answer."""
        book, pool = self.book, self.pool
        return replace(
            answer,
            definitions=define([self.metric], book.judge.relevant_from, pooled=True),
            missing=book.shortfall(pool, self.standing),
            notes=[*pool.notes, *book.depth_notes(pool), *answer.notes],
            incomplete=book.unfinished(self.standing, settled),
        )
