"""One allowance for an account and model, shared by all of a job's workers."""

import math
from collections import deque

from evalcluster.cluster.pace import Pace
from evalcluster.judges.replies import Fault

_LEAST_ROOM = 2
_OVERLOADED = 12  # of the last 30 calls; servers drop a few whatever we do


class Room:
    """How many calls may be in flight. It shrinks on overload, or when calls merely queue."""

    def __init__(self) -> None:
        self.most = 0  # what the workers that are up can hold
        self.in_flight = 0
        self._limit = 4.0
        self._growth = 1.0  # for each reply: it doubles every round trip until the first trouble
        self._filled_at = self._shrunk_at = -math.inf
        self._overloads: deque[bool] = deque(maxlen=30)
        self._latencies: list[float] = []
        self._sample = 16
        self._quickest = math.inf

    @property
    def limit(self) -> int:
        return min(int(self._limit), self.most)

    def take(self, now: float) -> None:
        self.in_flight += 1
        if self.in_flight >= self.limit / 2:
            self._filled_at = now

    def record(self, fault: Fault | None, sent: float, now: float, watch_latency: bool) -> None:
        if sent < self._shrunk_at:
            return
        self._overloads.append(fault is not None and fault.kind in ("busy", "lost"))
        if sum(self._overloads) >= _OVERLOADED:
            self._shrink(0.5, now)
        if fault is None and self._filled_at >= sent - 1:  # room that is not used does not grow
            self._limit = min(self._limit + self._growth, self.most)
        if fault is None and watch_latency:
            self._latencies.append(now - sent)
        if len(self._latencies) >= self._sample:
            mean = sum(self._latencies) / len(self._latencies)
            self._latencies, self._sample = [], max(16, self.limit // 2)
            # At the least room there is no queue of ours, so the server has simply slowed.
            self._quickest = mean if self.limit <= 2 * _LEAST_ROOM else min(self._quickest, mean)
            if mean > max(4 * self._quickest, 0.5):
                self._shrink(0.7, now)

    def _shrink(self, factor: float, now: float) -> None:
        self._limit, self._growth = max(self._limit * factor, _LEAST_ROOM), 0.1
        self._shrunk_at, self._latencies = now, []
        self._overloads.clear()


class Quota:
    def __init__(self) -> None:
        self.pace, self.room = Pace(), Room()

    def is_open(self, now: float) -> bool:
        return self.room.in_flight < self.room.limit and self.pace.is_open(now)

    def record(self, fault: Fault | None, sent: float, now: float) -> None:
        self.pace.record(fault, sent, now)
        # A provider that states limits has capacity for them, and its latency is not our doing.
        self.room.record(fault, sent, now, watch_latency=not self.pace.is_stated)
