"""The messages between the driver and a worker.

In one exchange, the driver sends a worker some new calls, and the worker returns a report of all
that has happened since the last exchange.
"""

from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple, Protocol

from evalcluster.judges.judge import Judge, Pin
from evalcluster.judges.prices import Usage
from evalcluster.judges.replies import Fault, Reply


class Pair(NamedTuple):
    """A query and a document: the hashes of their texts, and their ids in the study."""

    query_hash: str
    doc_hash: str
    query_id: str
    doc_id: str

    @property
    def hashes(self) -> tuple[str, str]:
        """What the store knows the pair by."""
        return self.query_hash, self.doc_hash


class JudgeCall(NamedTuple):
    """One attempt at one window of a pair."""

    number: int
    pair: Pair
    query: str
    title: str
    text: str
    partial_reply: Reply | None  # the merged replies for the earlier windows
    timeout: float
    is_last_window: bool
    is_last_try: bool  # if so, a transient fault is stored as the pair's failure
    judge_works: bool  # if so, a refusal is about this pair, and not about the set-up


class CallOutcome(NamedTuple):
    """How a call ended."""

    number: int
    seconds: float
    fault: Fault | None = None
    usage: Usage | None = None
    cost: float | None = None
    replied_pin: Pin | None = None  # the model that answered, if any did
    partial_reply: Reply | None = None  # set if the pair has more windows to judge
    is_finished: bool = False  # the pair now has a row, which is saved or about to be
    failure: str | None = None  # the message, if that row is a failure


@dataclass
class WorkerReport:
    """What happened at a worker since the last exchange."""

    outcomes: list[CallOutcome] = field(default_factory=list)
    saved: list[int] = field(default_factory=list)  # the calls whose rows are now in the store
    limits: dict[str, float] = field(default_factory=dict)  # per minute, as replies state them
    store_error: str | None = None  # why it cannot save, while it cannot
    down: str | None = None  # why its server can take no call until the worker is started again


class ExchangeOptions(NamedTuple):
    """When a worker is to end an exchange, and what to do with the calls that it has."""

    longest_wait: float  # seconds that the exchange may last
    has_spare_rate: bool  # the rate limits allow more, so report once half of the calls are done
    is_finishing: bool  # no more work is waiting, so save soon
    abandon: bool  # give up the calls in flight


class WorkerLost(Exception):
    """The worker died, and whatever it had not saved is lost."""


class WorkerLike(Protocol):
    """A `Worker` in this process, or the handle of one on Ray. `Worker` explains the methods."""

    server: str | None  # the name of the server that it calls, if the judge has several

    async def start(self, judge: Judge, store: str, prefix: str) -> None: ...

    async def retires(self, judge: Judge) -> date | None: ...

    async def exchange(self, calls: list[JudgeCall], options: ExchangeOptions) -> WorkerReport: ...

    async def close(self) -> None: ...
