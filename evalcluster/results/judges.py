"""What drift, migrate and calibrate return."""

from dataclasses import dataclass, field

from evalcluster.results.base import ALARM, Interval, Result, Spent
from evalcluster.results.study import Comparison, Estimate


@dataclass(frozen=True)
class Disagreement:
    query_id: str
    doc_id: str
    grade: float
    their_grade: float
    reasoning: str | None
    their_reasoning: str | None


@dataclass(frozen=True, kw_only=True)
class _Figures:
    judge: str  # the one that re-scored
    time: str
    pairs: int
    alarm: bool
    alarms: dict[str, str]  # by kind: shift, agreement, snapshot, retirement, min_kappa, min_rho
    incomplete: str | None
    agreement: float | None  # exact
    shift: float | None  # the share graded higher than is stored, less the share graded lower
    noise_floor: float | None  # the share that the judge flipped in its first checks
    kappa: float | None
    rho: float | None  # between leaderboards


@dataclass(frozen=True, kw_only=True)
class Check(_Figures):
    verdict: list[str]
    queries: int
    compared_on: str  # "grades", or "relevance" if the scales differ
    weighted_kappa: float | None
    binary_kappa: float | None
    grade_rho: float | None
    tau: float | None
    intervals: dict[str, Interval]
    undefined: dict[str, str]  # why each figure that is None is so
    grades: list[float]
    confusion: list[list[int]]  # stored grades down, fresh ones across
    whole_queries: int
    winner: str | None = None
    their_winner: str | None = None
    winner_changed: bool | None = None
    decision_moved: bool | None = None  # the winner is not even tied with theirs
    favours: dict[str, float] = field(default_factory=dict)  # each system's gain, less the mean
    disagreements: list[Disagreement]


@dataclass(frozen=True, kw_only=True)
class Drift(Spent):
    judge: str
    checks: list[Check]

    @property
    def exit_status(self) -> int:
        return super().exit_status or ALARM * any(check.alarm for check in self.checks)


@dataclass(frozen=True, kw_only=True)
class PastCheck(_Figures):
    of: str  # the judge whose stored grades were checked


@dataclass(frozen=True, kw_only=True)
class History(Result):
    study: str
    checks: list[PastCheck]  # oldest first
    standing: list[PastCheck]  # the check that counts for each two judges that are still in use


@dataclass(frozen=True)
class CorrectedSystem:
    name: str
    scores: dict[str, float | None]  # estimates; None while the sample lacks grades
    ranges: dict[str, Interval]
    intervals: dict[str, Interval]  # 95%, for the score on all of the study's queries
    uncorrected: dict[str, float | None]  # None where the first judge lacks grades
    difference: float | None  # from the leader, on the deciding metric
    difference_interval: Interval


@dataclass(frozen=True, kw_only=True)
class Correction(Spent):
    judge: str
    against: str
    metrics: list[str]
    systems: list[CorrectedSystem]  # best first
    best: list[str]  # those not surely behind the leader
    queries: int
    sample: list[str]
    unfinished: list[str]  # the sample's queries that lack grades


@dataclass(frozen=True, kw_only=True)
class Migration(Correction):
    old_best: list[str]
    decision: str  # "holds", "changes" or "unclear"
    why: str
    kept: list[str]
    finish_kept: Estimate
    finish_all: Estimate
    finished: Comparison | None  # the kept systems, judged in full


@dataclass(frozen=True, kw_only=True)
class Sheet(Result):
    output: str
    sample: list[str]
    pairs: int
