"""What the driver knows about one running worker."""

from dataclasses import dataclass, field
from typing import NamedTuple

from evalcluster.cluster import clock
from evalcluster.cluster.online.quota import ConcurrencyLimit
from evalcluster.cluster.tasks import CallSize, PairTask


class SentCall(NamedTuple):
    """A call in flight."""

    task: PairTask
    size: CallSize  # as it was charged to the rate limits and the budget
    sent_at: float
    in_flight_when_sent: int  # at its server, with itself


class UnsavedPair(NamedTuple):
    """A finished pair whose row the worker has not saved yet."""

    task: PairTask
    is_failure: bool


@dataclass(eq=False)
class WorkerState:
    """The work that one worker holds, which would be lost with it. Each start makes a new one."""

    concurrency: ConcurrencyLimit  # of its server, shared with that server's other workers
    in_flight: dict[int, SentCall] = field(default_factory=dict)  # by the call's number
    unsaved: dict[int, UnsavedPair] = field(default_factory=dict)  # likewise
    has_saved: bool = False
    replies: int = 0
    started_at: float = field(default_factory=clock.now)

    @property
    def holds_work(self) -> bool:
        return bool(self.in_flight or self.unsaved)
