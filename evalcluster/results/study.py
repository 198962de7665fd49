"""Plans, leaderboards and exports."""

from dataclasses import dataclass, field
from typing import Any

from evalcluster.results.base import Interval, Result


@dataclass(frozen=True)
class PoolCounts:
    """Distinct pairs of ids. The last four add up to the first; repeated text is reused."""

    pairs: int
    reused: int
    judged: int
    failed: int
    pending: int


@dataclass(frozen=True)
class Failure:
    query_id: str
    doc_id: str
    kind: str
    message: str | None  # None once the document is forgotten
    runs: int


@dataclass(frozen=True, kw_only=True)
class Coverage(Result):
    """How much of a study's pool one judge has graded."""

    judge: str
    checkpoint: str | None  # None for labels, and until the model is pinned
    pool: PoolCounts
    failures: list[Failure]  # the first few


@dataclass(frozen=True)
class SystemDelta:
    name: str
    new: bool  # since the last run
    retrieved: int
    delta: int  # its pairs that have no grade yet
    alone: int  # those of them that no other system retrieves


@dataclass(frozen=True, kw_only=True)
class Estimate(Result):
    """What it would take for one judge to grade what it lacks."""

    judge: str
    calls: int  # after a run, those that were made
    input_tokens: int
    output_tokens: int
    estimate_usd: float | None  # None when the price is unknown
    online_usd: float | None
    batch_usd: float | None  # None where there is no batch service
    estimate_seconds: float
    time_basis: str
    is_ceiling: bool = False  # the command stops as soon as it can


@dataclass(frozen=True)
class PriceOption:
    """One way to have the pool judged, and what the pairs that it lacks would cost."""

    judge: str
    reasoning: bool  # False for the grade alone
    current: bool  # as the study has it
    calls: int
    online_usd: float | None
    batch_usd: float | None


@dataclass(frozen=True, kw_only=True)
class Plan(Estimate, Coverage):
    depth: int
    retrieved: int
    reuse: float  # 1 - pool / retrieved
    deltas: list[SystemDelta]
    pool_usd: float | None  # for the whole pool
    apart_usd: float | None  # for each system judged on its own
    cost_usd: float | None = 0.0  # spent by this command
    options: list[PriceOption] = field(default_factory=list)  # from `plan` alone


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


@dataclass(frozen=True, kw_only=True)
class Comparison(Leaderboard, Coverage):
    pass


@dataclass(frozen=True, kw_only=True)
class Run(Comparison, Plan):
    """With several judges, this is the first's, but `calls` and the dollars are everyone's."""

    others: list["Run"] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Export(Coverage):
    main_tables = ("summary",)

    output: str
    format: str
    rows: int


@dataclass(frozen=True, kw_only=True)
class NewStudy(Result):
    study: str


@dataclass(frozen=True, kw_only=True)
class Demo(Run):
    study: str
    first: Run  # before the last system was added
    report: str | None = None  # the HTML page; None if the demo was cut short
