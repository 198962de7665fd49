"""What `calibrate` returns, and how it is shown in a terminal."""

from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import three_decimals
from evalcluster.errors import examples
from evalcluster.results.base import Interval, Result, Spent
from evalcluster.scoring.wording import score_and_interval


@dataclass(frozen=True)
class CorrectedSystem:
    """A system's scores as the other judge would give them, by metric."""

    name: str
    scores: dict[str, float | None]  # estimates; None while the sample lacks grades
    ranges: dict[str, Interval]
    intervals: dict[str, Interval]  # 95%, for the score on all of the study's queries
    uncorrected: dict[str, float | None]  # None where the first judge lacks grades
    difference: float | None  # from the leader, on the deciding metric
    difference_interval: Interval


@dataclass(frozen=True, kw_only=True)
class Correction(Spent):
    """The leaderboard that `against` would give, estimated from its grades on a sample."""

    judge: str
    against: str
    metrics: list[str]
    systems: list[CorrectedSystem]  # best first
    best: list[str]  # those not surely behind the leader
    queries: int
    sample: list[str]
    unfinished: list[str]  # the sample's queries that lack grades

    def show_body(self, out: Terminal) -> None:
        deciding = self.metrics[0]
        rows = [
            [
                system.name,
                *(score_and_interval(system, metric) for metric in self.metrics),
                "{} [{:+.3f}, {:+.3f}]".format(
                    three_decimals(system.difference), *system.difference_interval
                ),
                three_decimals(system.uncorrected[deciding]),
            ]
            for system in self.systems
        ]
        out.table(["System", *self.metrics, "Less the leader", f"By {self.judge}"], rows)
        out.say(
            f"Estimates of what {self.against} would give on all {self.queries:,} queries, from "
            f"its grades on {len(self.sample):,}, with 95% intervals. The last two columns are "
            f"{deciding}.",
            "dim",
        )
        out.say(f"Could be best: {examples(self.best, 8)}.", "bold")


@dataclass(frozen=True, kw_only=True)
class Sheet(Result):
    """A file of pairs that was written for people to grade."""

    output: str
    sample: list[str]
    pairs: int

    def show_body(self, out: Terminal) -> None:
        out.say(f"Wrote {self.pairs:,} pairs of {len(self.sample)} queries to {self.output}.")
