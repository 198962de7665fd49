"""One allowance for an account and model, shared by all of a job's workers."""

import math
from collections import defaultdict, deque

from evalcluster.cluster.online.rate_limiter import RateLimiter
from evalcluster.judges.replies import Fault

_LEAST_ROOM, _STATED_ROOM = 2, 64
_OVERLOADED = 12  # of the last 30 calls; servers drop a few whatever we do
_BATCHED_SECONDS = 10  # up to this latency, a slower reply is a fair price for more of them


class ConcurrencyLimit:
    """How many calls may be in flight. It shrinks on overload, or when calls merely queue."""

    def __init__(self, first: int) -> None:
        self.most = 0  # what the workers that are up can hold
        self.in_flight = 0
        self._limit = float(first)
        self._growth = 1.0  # for each reply: it doubles every round trip until the first trouble
        self._filled_at = self._shrunk_at = -math.inf
        self._overloads: deque[bool] = deque(maxlen=30)
        self._latencies: list[tuple[float, int]] = []  # with how many were in flight at the time
        self._sample = 16
        self._quickest, self._rate = math.inf, 0.0  # the latency with no queue, and the rate then

    @property
    def limit(self) -> int:
        return min(int(self._limit), self.most)

    @property
    def is_open(self) -> bool:
        return self.in_flight < self.limit

    def open_up(self) -> None:
        """For a provider that states its limits: the pace then does the easing in."""
        if self._shrunk_at == -math.inf:
            self._limit = max(self._limit, _STATED_ROOM)

    def take(self, now: float) -> None:
        self.in_flight += 1
        if self.in_flight >= self.limit / 2:
            self._filled_at = now

    def record(self, fault: Fault | None, sent: float, depth: int | None, now: float) -> None:
        """`depth` is how many were in flight with it; None if its latency says nothing."""
        if sent < self._shrunk_at:
            return
        self._overloads.append(fault is not None and fault.kind in ("busy", "lost"))
        if sum(self._overloads) >= _OVERLOADED:
            self._shrink(0.5, now)
        if fault is None and self._filled_at >= sent - 1:  # room that is not used does not grow
            self._limit = min(self._limit + self._growth, self.most)
        if fault is None and depth:
            self._latencies.append((now - sent, depth))
        if len(self._latencies) >= self._sample:
            self._weigh_latency(now)

    def _weigh_latency(self, now: float) -> None:
        mean, depth = (sum(own) / len(own) for own in zip(*self._latencies, strict=True))
        self._latencies, self._sample = [], max(16, self.limit // 2)
        rate = depth / max(mean, 1e-6)
        # A GPU's larger batch is slower and yet yields more, which a queue does not.
        batches = rate > 1.25 * self._rate and mean < _BATCHED_SECONDS
        # At the least room there is no queue of ours, so the server has simply slowed.
        if batches or mean < self._quickest or self.limit <= 2 * _LEAST_ROOM:
            self._quickest, self._rate = mean, rate
        elif mean > max(4 * self._quickest, 0.5):
            self._shrink(0.7, now)
        elif mean > max(2 * self._quickest, 0.25):  # a queue has formed
            self._growth = 0.1

    def _shrink(self, factor: float, now: float) -> None:
        self._limit, self._growth = max(self._limit * factor, _LEAST_ROOM), 0.1
        self._shrunk_at, self._latencies = now, []
        self._overloads.clear()


class Quota:
    def __init__(self, first_room: int) -> None:
        self.pace = RateLimiter()
        # One for each server, where a judge has several.
        self.rooms: dict[str | None, ConcurrencyLimit] = defaultdict(
            lambda: ConcurrencyLimit(first_room)
        )

    @property
    def room(self) -> int:
        """How many calls may be in flight in all."""
        return sum(room.limit for room in self.rooms.values())
