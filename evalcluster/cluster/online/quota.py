"""What a job may ask of one account and model: a rate of calls, and a number of them in flight.

`rate_limiter` explains the rate. The number in flight is found for each server by feedback:

- It starts low, and grows by one with each reply, which doubles it every round trip. After the
  first sign of trouble it grows ten times more slowly. It grows only while it is being used.
- It halves when many recent calls find the server overloaded, or get no reply.
- It shrinks when calls only wait in the server's queue. That shows as a latency far above the
  *baseline*, the latency with no queue, that brings no more replies a second.
"""

import math
from collections import defaultdict, deque

from evalcluster.cluster.online.rate_limiter import RateLimiter
from evalcluster.judges.replies import Fault

_LOWEST_LIMIT = 2
_FIRST_LIMIT_WITH_STATED_RATES = 64
# How much the limit grows with each reply.
_FAST_GROWTH = 1.0
_SLOW_GROWTH = 0.1

# A server is overloaded if this many of the recent calls fail. Servers drop a few whatever we do.
_RECENT_CALLS = 30
_OVERLOAD_FAULTS = 12
_OVERLOAD_FACTOR = 0.5

_FEWEST_LATENCY_SAMPLES = 16
_LONG_QUEUE_FACTOR = 0.7
# A higher latency becomes the baseline if it brings this many times the throughput...
_WORTHWHILE_GAIN = 1.25
# ...and stays below this.
_LONGEST_BASELINE_SECONDS = 10


class ConcurrencyLimit:
    """How many calls one server may have in flight. The module's docstring gives the algorithm."""

    def __init__(self, first_limit: int) -> None:
        self.worker_capacity = 0  # how many calls the server's running workers can hold
        self.in_flight = 0
        self._limit = float(first_limit)
        self._growth = _FAST_GROWTH
        self._half_full_at = -math.inf  # when at least half of the limit was last in use
        self._shrunk_at = -math.inf
        self._recent_overloads: deque[bool] = deque(maxlen=_RECENT_CALLS)  # one for each call

        # For each reply since the last review: its latency, and how many calls were in flight.
        self._latency_samples: list[tuple[float, int]] = []
        self._samples_per_review = _FEWEST_LATENCY_SAMPLES
        self._baseline_latency = math.inf
        self._baseline_throughput = 0.0  # replies a second, at that latency

    @property
    def limit(self) -> int:
        return min(int(self._limit), self.worker_capacity)

    @property
    def is_open(self) -> bool:
        """Whether another call may start."""
        return self.in_flight < self.limit

    def skip_slow_start(self) -> None:
        """Raises the limit at once, unless it has ever had to shrink.

        For a provider that states its limits, the rate limiter sees to a gradual start.
        """
        if self._shrunk_at == -math.inf:
            self._limit = max(self._limit, _FIRST_LIMIT_WITH_STATED_RATES)

    def take(self, now: float) -> None:
        """Counts a call as in flight, until `release`."""
        self.in_flight += 1
        if self.in_flight >= self.limit / 2:
            self._half_full_at = now

    def release(self) -> None:
        self.in_flight -= 1

    def record(
        self, fault: Fault | None, sent_at: float, in_flight_when_sent: int | None, now: float
    ) -> None:
        """Adjusts the limit for how a call ended.

        `in_flight_when_sent` is None if the call's latency is to be ignored.
        """
        if sent_at < self._shrunk_at:  # it says nothing about the present limit
            return
        self._recent_overloads.append(fault is not None and fault.kind in ("busy", "lost"))
        if sum(self._recent_overloads) >= _OVERLOAD_FAULTS:
            self._shrink(_OVERLOAD_FACTOR, now)
        if fault is None:
            is_limit_in_use = self._half_full_at >= sent_at - 1  # give or take a second
            if is_limit_in_use:
                self._limit = min(self._limit + self._growth, self.worker_capacity)
            if in_flight_when_sent:
                self._latency_samples.append((now - sent_at, in_flight_when_sent))
        if len(self._latency_samples) >= self._samples_per_review:
            self._review_latency(now)

    def _review_latency(self, now: float) -> None:
        """Compares the samples with the baseline, and reacts if a queue has formed."""
        samples = self._latency_samples
        latency = sum(seconds for seconds, _ in samples) / len(samples)
        in_flight = sum(calls for _, calls in samples) / len(samples)
        throughput = in_flight / max(latency, 1e-6)  # by Little's law
        self._latency_samples = []
        self._samples_per_review = max(_FEWEST_LATENCY_SAMPLES, self.limit // 2)

        # A GPU's larger batch is slower and yet yields more, which a queue does not.
        yields_more = (
            throughput > _WORTHWHILE_GAIN * self._baseline_throughput
            and latency < _LONGEST_BASELINE_SECONDS
        )
        # Near the lowest limit we cause no queue, so the server has simply become slower.
        is_near_lowest = self.limit <= 2 * _LOWEST_LIMIT
        if yields_more or latency < self._baseline_latency or is_near_lowest:
            self._baseline_latency = latency
            self._baseline_throughput = throughput
        elif latency > max(4 * self._baseline_latency, 0.5):  # a long queue
            self._shrink(_LONG_QUEUE_FACTOR, now)
        elif latency > max(2 * self._baseline_latency, 0.25):  # a short one
            self._growth = _SLOW_GROWTH

    def _shrink(self, factor: float, now: float) -> None:
        self._limit = max(self._limit * factor, _LOWEST_LIMIT)
        self._growth = _SLOW_GROWTH
        self._shrunk_at = now
        self._latency_samples = []
        self._recent_overloads.clear()


class Quota:
    """The limits of one account and model, which all of a job's workers share."""

    def __init__(self, first_concurrency: int) -> None:
        self.rate_limiter = RateLimiter()
        # By server, if the judge has several; otherwise there is one, under None.
        self.concurrency_limits: dict[str | None, ConcurrencyLimit] = defaultdict(
            lambda: ConcurrencyLimit(first_concurrency)
        )

    @property
    def total_concurrency(self) -> int:
        """How many calls may be in flight, over all servers."""
        return sum(concurrency.limit for concurrency in self.concurrency_limits.values())
