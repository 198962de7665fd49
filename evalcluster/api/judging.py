"""Judging a pool, and reading the result."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Unpack

from evalcluster.api.base import StudyBase
from evalcluster.api.options import (
    AnyPath,
    Paying,
    checked,
    names,
    paths,
    spending_on,
)
from evalcluster.results import (
    Comparison,
    Leaderboard,
    Plan,
    Run,
)

if TYPE_CHECKING:
    from evalcluster.workflows.upkeep import StoreCommands


class Judging(StudyBase):
    def plan(self, *, judge: str | None = None, retry_failed: bool = False) -> Plan:
        """Pool, delta, reuse, cost and time. Spends nothing and writes nothing."""
        from evalcluster.workflows.plan import plan

        return plan(self._gradebook(judge), retry_failed)

    def run(
        self,
        *,
        judge: str | Sequence[str] | None = None,
        seed: int = 0,
        **paying: Unpack[Paying],
    ) -> Run:
        """Judges the delta with one judge or several, and returns the leaderboard."""
        from evalcluster.workflows.run import run

        with spending_on(self._open(), **paying) as spending:
            return run(spending, names(judge) or [None], checked(seed))

    def compare(self, *, judge: str | None = None, seed: int = 0) -> Comparison:
        """The leaderboard from the judgments in the store. Calls no judge."""
        from evalcluster.workflows.compare import compare

        book = self._gradebook(judge)
        return compare(book, book.pool(), checked(seed))

    @property
    def store(self) -> "StoreCommands":
        """Status, failures, verify, compact and forget."""
        from evalcluster.workflows.upkeep import StoreCommands

        return StoreCommands(self._open())

    @staticmethod
    def score(
        qrels: AnyPath,
        runs: AnyPath | Sequence[AnyPath],
        metrics: str | Sequence[str] = "nDCG@10",
        *,
        seed: int = 0,
        per_query: bool = False,
    ) -> Leaderboard:
        """Metrics from plain files, over the queries of `qrels`."""
        from evalcluster.workflows.score import score

        return score(os.fspath(qrels), paths(runs), names(metrics), checked(seed), per_query)
