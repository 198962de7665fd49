"""One allowance for an account and model, shared by all of a job's workers.

Two controls work together. The pace spreads calls evenly under the limits that replies state,
and backs off on 429s. The room bounds the calls in flight, and backs off on overload or latency.
"""

import math
from collections import deque
from collections.abc import Mapping

from evalcluster.judges.replies import Fault

Demand = Mapping[str, float]  # requests, tokens, input_tokens, output_tokens

_FULL_PACE = 0.985
_BURST_SECONDS = 0.15  # a minute's limit may be enforced second by second
_LEAST_ROOM = 2
_LONGEST_PAUSE = 600


class _Trouble:
    """Tells faults that our load causes from those that come whatever we do."""

    def __init__(self) -> None:
        self._recent: deque[bool] = deque(maxlen=40)
        self._noise = 0.0  # the share of faults that backing off did not cure
        self._backed_off = -math.inf
        self._measuring = False

    def back_off_by(self, faulty: bool, sent: float, now: float) -> float | None:
        """The share of calls that fail, when that is reason to back off."""
        if sent < self._backed_off:  # a call from before the last cut says nothing about it
            return None
        recent = self._recent
        recent.append(faulty)
        faults = sum(recent)
        if self._measuring and len(recent) == recent.maxlen:
            self._noise += (min(faults / len(recent), 0.1) - self._noise) / 2
            self._measuring = False
        if not faulty or faults < 2 + 160 * self._noise:
            return None
        if self._measuring and faults < max(4, len(recent) / 4):
            return None
        share = faults / max(len(recent), 8)
        recent.clear()
        self._backed_off, self._measuring = now, True
        return share


class Pace:
    def __init__(self) -> None:
        self._caps: dict[str, float] = {}
        self._stated: Demand = {}
        self._guessed: Demand = {}
        self._levels: dict[str, float] = {}
        self._share = 0.25  # of the limits; it ramps up
        self._safe = _FULL_PACE  # up to here it recovers fast, and beyond slowly
        self._filled = -math.inf
        self.held_back = False
        self._trouble = _Trouble()
        self._answered: deque[float] = deque(maxlen=200)
        self._throttled_in_a_row = 0
        self.paused_until = 0.0

    @property
    def is_stated(self) -> bool:
        return bool(self._stated)

    def cap(self, kind: str, per_minute: float | None) -> None:
        if per_minute:
            self._caps[kind] = min(per_minute, self._caps.get(kind, math.inf))

    def learn(self, limits: Demand) -> None:
        self._stated = limits or self._stated

    def _rates(self) -> dict[str, float]:
        """Per second."""
        limits = {
            kind: limit * self._share for kind, limit in (self._stated or self._guessed).items()
        }
        for kind, cap in self._caps.items():
            limits[kind] = min(cap * min(self._share, _FULL_PACE), limits.get(kind, math.inf))
        return {kind: limit / 60 for kind, limit in limits.items()}

    def refill(self, now: float) -> None:
        seconds, self._filled = min(now - self._filled, 1.0), now
        if now < self.paused_until:
            return
        if self.held_back and self._share < self._safe:
            self._share = min(self._share * 1.5**seconds, self._safe)
        elif self.held_back:
            ceiling = _FULL_PACE if self._stated or not self._guessed else math.inf
            self._share = min(self._share * 1.01**seconds, ceiling)
        self.held_back = False
        self._levels = {
            kind: min(self._levels.get(kind, 0) + rate * seconds, rate * _BURST_SECONDS)
            for kind, rate in self._rates().items()
        }

    def is_open(self, now: float) -> bool:
        if now < self.paused_until:
            return False
        self.held_back = any(level <= 0 for level in self._levels.values())
        return not self.held_back

    def charge(self, demand: Demand) -> None:
        """A level can go below zero, so that a call larger than the burst still passes."""
        for kind in self._levels:
            self._levels[kind] -= demand.get(kind, 0)

    def record(self, fault: Fault | None, sent: float, now: float) -> None:
        throttled = fault is not None and fault.kind == "throttled"
        if fault is None:
            self._answered.append(now)
        self._throttled_in_a_row = self._throttled_in_a_row + 1 if throttled else 0
        if fault and throttled and ((fault.retry_after or 0) > 1 or self._throttled_in_a_row > 2):
            wait = min(fault.retry_after or 1, _LONGEST_PAUSE)
            self.paused_until = max(self.paused_until, now + wait)
        if (share := self._trouble.back_off_by(throttled, sent, now)) is None:
            return
        if not self._stated and not self._guessed:
            # The server states no limit, so start from the rate at which it has been answering.
            span = max(now - self._answered[0], 0.1) if self._answered else 1.0
            self._guessed = {"requests": 60 * max(len(self._answered) / span, 4)}
            self._share = self._safe = 1.0
        self._safe = max(min(self._safe * 1.5, self._share) * 0.9, 0.01)
        self._share = max(self._safe * max(1 - share, 0.25), 0.01)


class Room:
    def __init__(self) -> None:
        self.most = 0  # what the workers that are up can hold
        self.in_flight = 0
        self._limit = 4.0
        self._growth = 1.0  # for each reply: it doubles every round trip until the first trouble
        self._trouble = _Trouble()
        self._latencies: list[float] = []
        self._quickest = math.inf

    @property
    def limit(self) -> int:
        return min(int(self._limit), self.most)

    def record(self, fault: Fault | None, seconds: float, now: float, watch_latency: bool) -> None:
        overloaded = fault is not None and fault.kind in ("busy", "lost")
        if (share := self._trouble.back_off_by(overloaded, now - seconds, now)) is not None:
            self._shrink(0.8 * max(1 - share, 0.5))
        if fault is not None:
            return
        self._limit = min(self._limit + self._growth, self.most)
        if watch_latency:
            self._latencies.append(seconds)
        if len(self._latencies) >= max(16, self.limit):
            mean = sum(self._latencies) / len(self._latencies)
            self._latencies.clear()
            # At the least room there is no queue of ours, so the server has simply slowed.
            self._quickest = mean if self.limit <= 2 * _LEAST_ROOM else min(self._quickest, mean)
            if mean > max(4 * self._quickest, 0.5):  # calls only wait in the server's queue
                self._shrink(0.7)

    def _shrink(self, factor: float) -> None:
        self._limit, self._growth = max(self._limit * factor, _LEAST_ROOM), 0.1


class Quota:
    def __init__(self) -> None:
        self.pace, self.room = Pace(), Room()

    def is_open(self, now: float) -> bool:
        return self.room.in_flight < self.room.limit and self.pace.is_open(now)

    def record(self, fault: Fault | None, seconds: float, now: float) -> None:
        self.pace.record(fault, now - seconds, now)
        # A provider that states limits has capacity for them, and its latency is not our doing.
        self.room.record(fault, seconds, now, watch_latency=not self.pace.is_stated)
