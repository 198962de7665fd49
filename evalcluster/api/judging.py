"""Judging a pool, and reading the result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

from evalcluster.api.base import StudyBase
from evalcluster.api.options import JudgingOptions, checked, judging_session, names

if TYPE_CHECKING:
    from evalcluster.scoring.results import Leaderboard
    from evalcluster.workflows.compare import PricedComparison
    from evalcluster.workflows.plan.result import Plan
    from evalcluster.workflows.run import RunResult
    from evalcluster.workflows.store.workflow import StoreCommands


class Judging(StudyBase):
    def plan(self, *, judge: str | None = None, retry_failed: bool = False) -> Plan:
        """Pool, delta, reuse, cost and time. Spends nothing and writes nothing."""
        from evalcluster.workflows.plan.price_options import plan_with_options

        return plan_with_options(self._gradebook(judge), retry_failed)

    def run(
        self,
        *,
        judge: str | Sequence[str] | None = None,
        seed: int = 0,
        **paying: Unpack[JudgingOptions],
    ) -> RunResult:
        """Judges the delta with one judge or several, and returns the leaderboard."""
        from evalcluster.workflows.run import run

        with judging_session(self._open(), **paying) as session:
            return run(session, names(judge) or [None], checked(seed))

    def compare(
        self, *, metrics: str | Sequence[str] | None = None, judge: str | None = None, seed: int = 0
    ) -> PricedComparison:
        """The leaderboard from the store, on the study's metrics or on others. Calls no judge."""
        from evalcluster.workflows.compare import compare_on

        return compare_on(self._open(judges=False), judge, names(metrics), checked(seed))

    @property
    def store(self) -> StoreCommands:
        """Status, failures, verify, compact and forget."""
        from evalcluster.workflows.store.workflow import StoreCommands

        return StoreCommands(self._open())

    @staticmethod
    def score(
        qrels: Any,
        runs: Any,
        metrics: str | Sequence[str] = "nDCG@10",
        *,
        seed: int = 0,
        per_query: bool = False,
    ) -> Leaderboard:
        """Metrics over the queries of `qrels`, from paths, or from a table and {system: run}."""
        from evalcluster.workflows.score import score

        return score(qrels, runs, names(metrics), checked(seed), per_query)
