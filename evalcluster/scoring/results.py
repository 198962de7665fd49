"""What `results` returns, and how it is shown in a terminal."""

from dataclasses import dataclass
from typing import Any

from evalcluster.display.terminal import Terminal
from evalcluster.errors import counted, examples
from evalcluster.grading.results import Coverage
from evalcluster.results.base import Interval, Result
from evalcluster.scoring import wording


@dataclass(frozen=True)
class SystemResult:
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
    systems: list[SystemResult]  # best first
    best: list[str]  # the leader and all that are tied with it
    recommended: str | None  # the one of them that the study's `prefer` picks
    settled: bool  # no missing grade could change `best`
    metrics: list[str]
    definitions: list[str]
    queries: int
    seed: int

    def show_body(self, out: Terminal) -> None:
        self.show_leaderboard(out)

    def show_leaderboard(self, out: Terminal) -> None:
        out.table(*wording.table(self, dash="-"), left=2)
        out.say(_verdict(self), "bold")
        if self.recommended and len(self.best) > 1:
            out.say(f"Recommended among them, by the study's prefer: {self.recommended}.", "bold")
        out.say(f"Over {counted(self.queries, 'query', 'queries')}. {wording.legend(self)}", "dim")
        by_query = [
            [system.name, query, *(f"{scores[metric][query]:.4f}" for metric in self.metrics)]
            for system in self.systems
            if (scores := system.per_query)
            for query in scores[self.metrics[0]]
        ]
        if by_query:
            out.table(["System", "Query", *self.metrics], by_query, left=2)


@dataclass(frozen=True, kw_only=True)
class Comparison(Leaderboard, Coverage):
    pass


def _verdict(board: Leaderboard) -> str:
    leader, *tied = board.best
    if not board.settled:
        return f"Undecided on {board.metrics[0]}: any of {examples(board.best, 8)} could be best."
    if tied:
        return f"Best on {board.metrics[0]}: {leader}, tied with {examples(tied, 8)}."
    return f"Best on {board.metrics[0]}: {leader}."
