"""The leaderboard as a result, and how it is shown in a terminal."""

from dataclasses import dataclass
from typing import Any

from evalcluster.display.terminal import Terminal
from evalcluster.errors import counted
from evalcluster.grading.results import Coverage
from evalcluster.results.base import Interval, Result
from evalcluster.scoring import wording


@dataclass(frozen=True)
class SystemResult:
    """One system's row of a leaderboard. The dictionaries of scores are by metric."""

    name: str
    scores: dict[str, float | None]  # None while missing grades could change it
    ranges: dict[str, Interval]  # the bounds of each score that is None
    intervals: dict[str, Interval]  # 95%, over queries
    rank_interval: tuple[int, int]
    group: int  # from 1; a group's systems are tied with its leader
    swap_probability: float | None  # of coming out above the overall leader
    attributes: dict[str, Any]
    per_query: dict[str, dict[str, float]] | None = None


@dataclass(frozen=True, kw_only=True)
class Leaderboard(Result):
    """Systems in order of their score on the first metric, with intervals and ties."""

    systems: list[SystemResult]  # best first
    best: list[str]  # the leader and all that are tied with it
    recommended: str | None  # the one of them that the study's `prefer` picks
    settled: bool  # no missing grade could change `best`
    metrics: list[str]
    definitions: list[str]  # what a reader must know to compare these scores with others
    queries: int
    seed: int

    def show_body(self, out: Terminal) -> None:
        self.show_leaderboard(out)

    def show_leaderboard(self, out: Terminal) -> None:
        """Prints the table, the verdict and the legend."""
        out.table(*wording.table(self, dash="-"), left=2)
        for line in wording.verdict(self).lines:
            out.say(line, "bold")
        out.say(f"Over {counted(self.queries, 'query', 'queries')}. {wording.legend(self)}", "dim")
        self._show_per_query(out)

    def _show_per_query(self, out: Terminal) -> None:
        rows = []
        for system in self.systems:
            if system.per_query:
                for query in system.per_query[self.metrics[0]]:
                    scores = (f"{system.per_query[metric][query]:.4f}" for metric in self.metrics)
                    rows.append([system.name, query, *scores])
        if rows:
            out.table(["System", "Query", *self.metrics], rows, left=2)


@dataclass(frozen=True, kw_only=True)
class Comparison(Leaderboard, Coverage):
    """A leaderboard under one judge, with how much of the pool that judge has graded."""
