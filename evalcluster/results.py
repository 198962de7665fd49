"""What the verbs return. `to_dict` is what `--json` prints."""

from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

Interval = tuple[float, float]

DONE, BAD_INPUT, INCOMPLETE = 0, 2, 3


@dataclass(frozen=True, kw_only=True)
class Result:
    notes: list[str] = field(default_factory=list)
    incomplete: str | None = None  # why, and what to do

    @property
    def exit_status(self) -> int:
        return INCOMPLETE if self.incomplete else DONE

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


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
class Plan(Coverage):
    depth: int
    retrieved: int
    reuse: float  # 1 - pool / retrieved
    deltas: list[SystemDelta]
    calls: int  # in a plan, those to come; after a run, those made
    input_tokens: int
    output_tokens: int
    estimate_usd: float | None  # for the delta; None when the price is unknown
    online_usd: float | None
    batch_usd: float | None  # None where there is no batch service
    pool_usd: float | None  # for the whole pool
    apart_usd: float | None  # for each system judged on its own
    estimate_seconds: float
    time_basis: str
    cost_usd: float | None = 0.0  # spent by this command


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


@dataclass(frozen=True)
class CheckpointStatus:
    checkpoint: str
    judgments: int
    failed: int  # pairs that have failures and no grade
    cost_usd: float  # failures included
    open_batches: int
    parts: int
    bytes: int


@dataclass(frozen=True, kw_only=True)
class StoreStatus(Result):
    store: str
    checkpoints: list[CheckpointStatus]
    cost_usd: float


@dataclass(frozen=True)
class StoredFailure(Failure):
    checkpoint: str
    raw: str | None
    cost_usd: float  # of all its attempts


@dataclass(frozen=True, kw_only=True)
class FailureList(Result):
    failures: list[StoredFailure]


@dataclass(frozen=True, kw_only=True)
class Verification(Result):
    files: int
    damaged: dict[str, str]  # each file, with what is wrong
    set_aside: bool
    error: str | None

    @property
    def exit_status(self) -> int:
        return BAD_INPUT if self.error else DONE


@dataclass(frozen=True, kw_only=True)
class Compaction(Result):
    merged: int
    written: int


@dataclass(frozen=True, kw_only=True)
class Forgetting(Result):
    documents: int
    rows: int  # that lost text


R = TypeVar("R", bound=Result)


def combined(kind: type[R], *parts: Result, **fields: Any) -> R:
    """A result made of smaller ones. Later parts win, and `fields` over them all."""
    return kind(**{key: value for part in parts for key, value in vars(part).items()} | fields)
