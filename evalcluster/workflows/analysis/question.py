"""What a follow-up question starts from: the grades at hand, on one metric."""

from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from evalcluster.results.analysis import Answer
from evalcluster.stats.rankings import Bounds
from evalcluster.workflows.ranking.leaderboard import define
from evalcluster.workflows.ranking.other_metrics import MetricsBook
from evalcluster.workflows.workspace.workspace import Workspace

A = TypeVar("A", bound=Answer)


class Question:
    def __init__(self, study: Workspace, judge: str | None, metric: str | None) -> None:
        self.book = MetricsBook(study, judge, [metric or study.settings.metrics[0]])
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
