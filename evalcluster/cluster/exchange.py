"""What passes between the dispatcher and a worker."""

from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple, Protocol

from evalcluster.judges.judge import Judge, Pin
from evalcluster.judges.prices import Usage
from evalcluster.judges.replies import Fault, Reply


class Pair(NamedTuple):
    query_hash: str
    doc_hash: str
    query_id: str
    doc_id: str


class Call(NamedTuple):
    """One attempt at one window of a pair."""

    number: int
    pair: Pair
    query: str
    title: str
    text: str
    so_far: Reply | None  # from the earlier windows
    timeout: float
    last_window: bool
    last_try: bool  # a passing fault is then stored as a failure
    judge_works: bool  # so a rejection is about this pair, not the set-up


class Outcome(NamedTuple):
    number: int
    seconds: float
    fault: Fault | None = None
    usage: Usage | None = None
    cost: float | None = None
    replied: Pin | None = None  # None if no model answered
    so_far: Reply | None = None  # set while windows remain
    finished: bool = False  # the pair now has a row, saved or about to be
    failure: str | None = None


@dataclass
class WorkerReport:
    """What happened since the last exchange."""

    outcomes: list[Outcome] = field(default_factory=list)
    saved: list[int] = field(default_factory=list)  # calls whose rows are now in the store
    limits: dict[str, float] = field(default_factory=dict)
    store_error: str | None = None
    down: str | None = None  # why its server can take no call until the worker is started again


class ExchangeOptions(NamedTuple):
    wait: float  # the longest that the exchange may last
    eager: bool  # the quota has more to give, so end it once half of the calls are done
    finishing: bool  # no more work is at hand, so save soon
    abandon: bool  # give up the calls in flight


class WorkerLost(Exception):
    """The worker died, and with it whatever it had not saved."""


class WorkerLike(Protocol):
    server: str | None  # names the one that it calls, where a judge has several

    async def start(self, judge: Judge, store: str, prefix: str) -> None: ...

    async def retires(self, judge: Judge) -> date | None: ...

    async def exchange(self, chunk: list[Call], terms: ExchangeOptions) -> WorkerReport: ...

    async def close(self) -> None: ...
