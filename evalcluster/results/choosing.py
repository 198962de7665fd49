"""What select and gate return."""

from dataclasses import dataclass

from evalcluster.results.base import ALARM, Interval, Spent
from evalcluster.results.study import Coverage, Leaderboard


@dataclass(frozen=True)
class Saving:
    """Against judging every result down to the metric's cut-off."""

    whole: int  # the judgments that that would have taken, given what the store held
    whole_usd: float | None
    times: float | None  # `whole` over those that were made; None if none was


@dataclass(frozen=True)
class EstimatedSystem:
    name: str
    scores: dict[str, float | None]  # None where there is only a range
    intervals: dict[str, Interval]  # for the score on these queries, with the whole pool judged
    estimated: bool  # False once no missing grade can change the score


@dataclass(frozen=True, kw_only=True)
class Decision(Spent, Coverage):
    metric: str
    queries: int
    tolerance: float
    confidence: float  # 1 where nothing was estimated
    rounds: int
    seed: int
    saving: Saving
    systems: list[EstimatedSystem]


@dataclass(frozen=True, kw_only=True)
class Selection(Decision):
    winner: str | None  # None while it is undecided
    undecided: list[str]  # the leader so far, and those that could still beat it
    contenders: list[str]  # the leader, and those that may be as good
    best: list[str]  # the leader, and those that are or may be tied with it
    lead: str  # on other queries: "holds", "tie" or "unclear"
    recommended: str | None  # of those surely tied, the one that the study's `prefer` picks
    finished: Leaderboard | None  # the contenders judged in full, as a pool of their own


@dataclass(frozen=True, kw_only=True)
class GateResult(Decision):
    new: str
    old: str
    verdict: str  # "better", "no worse", "worse" or "undecided"
    why: str
    difference: float | None  # new less old
    interval: Interval | None  # 90%, over queries and unjudged grades

    @property
    def exit_status(self) -> int:
        return super().exit_status or ALARM * (self.verdict == "worse")
