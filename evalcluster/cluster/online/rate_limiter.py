"""Decides how fast calls may start: evenly, under the provider's limits, and slower after 429s.

Each limit (requests, tokens, input tokens, output tokens) has a token bucket, and a call may start
only while no bucket is empty. The buckets refill at one common *share* of their limits. The limits
are those that replies state in their headers, and any caps in the study's settings. If a server
states none, there is no limit until it sends 429s; then the recent rate of replies stands in.

The share is adjusted as TCP adjusts its window:

- It starts at a quarter, and grows only while the buckets are what holds calls back: fast up to
  the *safe share*, and slowly beyond it.
- A few 429s *cut* the share and the safe share. A 429 that asks for a long wait, or several in a
  row, also pause all calls.
- The calls that follow a cut are its *probation*. If a trickle of 429s goes on during it, our rate
  was not their cause. The cut is then undone, and it takes more 429s to cause the next one.
"""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace

from evalcluster.judges.replies import Fault

# Amounts by kind of limit: requests, tokens, input_tokens and output_tokens.
Demand = Mapping[str, float]

LONGEST_PAUSE_SECONDS = 600  # whatever a reply's Retry-After asks for

_FIRST_SHARE = 0.25
_FULL_SHARE = 0.985  # leaves a margin for errors in our estimates of tokens
_FAST_GROWTH = 1.5  # per second, below the safe share
_CUT_FACTOR = 0.9
# A bucket holds only this much time's worth, since a minute's limit may be enforced by the second.
_BURST_SECONDS = 0.15
_UTILIZATION_SECONDS = 10  # about how long the use of a limit is averaged over

_RECENT_CALLS = 40  # 429s are counted among this many of the latest calls
_PROBATION_CALLS = 80
# The tolerance is how many 429s among the recent calls cause a cut. It stays in this range.
_LOWEST_TOLERANCE = 2
_HIGHEST_TOLERANCE = 10
_THROTTLES_TO_PAUSE = 3  # in a row
# If more than this share of the recent calls got a 429, our rate is plainly the cause.
_HEAVY_THROTTLING = 0.25
_TIMED_REPLIES = 200  # a limit is guessed from the rate of this many of the latest replies
_LOWEST_GUESS = 60  # requests a minute


@dataclass(frozen=True)
class _RateSetting:
    """All that a cut changes, so that the cut can be undone."""

    share: float = _FIRST_SHARE
    safe_share: float = _FULL_SHARE
    guessed_limit: float | None = None  # requests a minute, for a server that states no limit


class RateLimiter:
    """The token buckets of one account and model. The module's docstring gives the algorithm.

    Call `refill`, then `is_open` and `charge` for each call to send, and `record` when one ends.
    """

    def __init__(self) -> None:
        self.is_limiting = False  # whether an empty bucket held a call back since the last refill
        self.paused_until = 0.0

        # Limits, per minute.
        self._caps: dict[str, float] = {}
        self._stated_limits: Demand = {}

        self._setting = _RateSetting()
        self._buckets: dict[str, float] = {}
        self._refilled_at = -math.inf
        self._recent_use: dict[str, float] = {}  # it decays exponentially

        self._reply_times: deque[float] = deque(maxlen=_TIMED_REPLIES)
        self._recent_throttles: deque[bool] = deque(maxlen=_RECENT_CALLS)  # one for each call
        self._throttles_in_a_row = 0
        self._tolerance = _LOWEST_TOLERANCE

        self._cut_at = -math.inf
        self._setting_if_undone = self._setting
        self._calls_since_cut = _PROBATION_CALLS
        self._throttles_in_probation = 0

    @property
    def has_stated_limits(self) -> bool:
        return bool(self._stated_limits)

    def cap(self, kind: str, per_minute: float | None) -> None:
        """Adds a limit from the study's settings. Of several, the lowest counts."""
        if per_minute:
            self._caps[kind] = min(per_minute, self._caps.get(kind, math.inf))

    def learn(self, limits: Demand) -> None:
        """Takes the limits that a reply stated, if it stated any."""
        if limits:
            self._stated_limits = limits

    def refill(self, now: float) -> None:
        """Refills the buckets for the time that has passed, and speeds up if they had run dry."""
        self._recent_use = self._decayed_use(now)
        seconds = min(now - self._refilled_at, 1.0)
        self._refilled_at = now
        if now < self.paused_until:
            return
        if self.is_limiting:
            self._speed_up(seconds, now)
        self.is_limiting = False
        self._buckets = {
            kind: min(self._buckets.get(kind, 0) + rate * seconds, rate * _BURST_SECONDS)
            for kind, rate in self._rates_per_second().items()
        }

    def is_open(self, now: float) -> bool:
        """Returns whether a call may start now, and notes if an empty bucket is why not."""
        if now < self.paused_until:
            return False
        self.is_limiting = any(level <= 0 for level in self._buckets.values())
        return not self.is_limiting

    def charge(self, demand: Demand) -> None:
        """Takes a call's demand out of the buckets.

        A bucket can go below zero, so that a call larger than the whole bucket can still be made.
        """
        for kind in self._buckets:
            self._buckets[kind] -= demand.get(kind, 0)
            self._recent_use[kind] = self._recent_use.get(kind, 0) + demand.get(kind, 0)

    def record(self, fault: Fault | None, sent_at: float, now: float) -> None:
        """Takes in how a call ended, and pauses, cuts or undoes a cut accordingly."""
        is_throttled = False
        wait: float = 0
        if fault is None:
            self._reply_times.append(now)
        elif fault.kind == "throttled":
            is_throttled = True
            wait = min(fault.retry_after or 1, LONGEST_PAUSE_SECONDS)
        self._throttles_in_a_row = self._throttles_in_a_row + 1 if is_throttled else 0
        is_long_wait = wait > 1
        is_blocked = is_long_wait or self._throttles_in_a_row >= _THROTTLES_TO_PAUSE
        if is_blocked:
            self.paused_until = max(self.paused_until, now + wait)

        if sent_at < self._cut_at:  # a call from before the last cut says nothing about it
            return
        self._recent_throttles.append(is_throttled)
        self._calls_since_cut += 1
        if is_throttled and self._is_in_probation:
            self._throttles_in_probation += 1
        if is_blocked or (is_throttled and self._has_too_many_throttles()):
            self._cut(1 if is_long_wait else self._throttled_share(), now)
        elif self._calls_since_cut == _PROBATION_CALLS:
            self._end_probation()

    def utilization(self, now: float) -> dict[str, float]:
        """Returns the share of each limit that has been used lately. Any thread may call this."""
        recent_use = self._decayed_use(now)
        limits = dict(self._stated_limits)
        for kind, cap in self._caps.copy().items():
            limits[kind] = min(cap, limits.get(kind, math.inf))
        return {
            kind: recent_use.get(kind, 0) * 60 / _UTILIZATION_SECONDS / limit
            for kind, limit in limits.items()
        }

    def _decayed_use(self, now: float) -> dict[str, float]:
        decay = math.exp(min(self._refilled_at - now, 0) / _UTILIZATION_SECONDS)
        return {kind: use * decay for kind, use in self._recent_use.copy().items()}

    def _rates_per_second(self) -> dict[str, float]:
        """Returns how fast each bucket refills."""
        share = self._setting.share
        limits = self._stated_limits
        if not limits and self._setting.guessed_limit:
            limits = {"requests": self._setting.guessed_limit}
        per_minute = {kind: limit * share for kind, limit in limits.items()}
        for kind, cap in self._caps.items():
            per_minute[kind] = min(cap * min(share, _FULL_SHARE), per_minute.get(kind, math.inf))
        return {kind: rate / 60 for kind, rate in per_minute.items()}

    def _speed_up(self, seconds: float, now: float) -> None:
        """Grows the share: fast up to the safe share, and after any probation slowly beyond it."""
        setting = self._setting
        share = setting.share
        if share < setting.safe_share:
            share = min(share * _FAST_GROWTH**seconds, setting.safe_share)
        elif self._calls_since_cut >= _PROBATION_CALLS:
            # The longer all has gone well, the bolder: whoever shared the quota may have left.
            # Growth rises from 1% to about 24% a second, over 30 seconds and 1,200 calls.
            calm = min(now - self._cut_at, self._calls_since_cut / 40, 30)
            growth = 1.01 + calm**2 / 4000
            is_only_a_guess = setting.guessed_limit and not self._stated_limits
            share = min(share * growth**seconds, math.inf if is_only_a_guess else _FULL_SHARE)
        self._setting = replace(setting, share=share)

    @property
    def _is_in_probation(self) -> bool:
        return self._calls_since_cut <= _PROBATION_CALLS

    def _has_too_many_throttles(self) -> bool:
        """Returns whether the recent 429s call for a cut."""
        # With no limit to go by, a few 429s are no ground to guess one: more load will tell.
        has_no_limit = not (self._stated_limits or self._setting.guessed_limit)
        if self._is_in_probation or has_no_limit:
            return sum(self._recent_throttles) >= _HIGHEST_TOLERANCE
        return sum(self._recent_throttles) >= self._tolerance

    def _throttled_share(self) -> float:
        """Returns the share of recent calls that got a 429. A few calls count as half a window."""
        return sum(self._recent_throttles) / max(len(self._recent_throttles), _RECENT_CALLS // 2)

    def _end_probation(self) -> None:
        """Undoes the cut if it did not end the 429s, and adjusts the tolerance."""
        if self._throttles_in_probation:
            self._setting = self._setting_if_undone
            self._tolerance = min(self._tolerance + 3, _HIGHEST_TOLERANCE)
            self._recent_throttles.clear()
        else:
            self._tolerance = max(self._tolerance - 2, _LOWEST_TOLERANCE)

    def _cut(self, throttled_share: float, now: float) -> None:
        """Lowers the share, the more so the more calls got a 429, and starts a probation."""
        is_heavy = throttled_share > _HEAVY_THROTTLING
        before = self._setting
        if not self._stated_limits and (not before.guessed_limit or is_heavy):
            before = _RateSetting(share=1.0, safe_share=1.0, guessed_limit=self._guess_limit(now))
        # A block that outlasts its pause meets us at a low share, as we ramp up again, and says
        # little about the limit. So the safe share falls by a bounded step, and never to zero.
        safe_share = max(before.share, before.safe_share * 0.7, 0.01) * _CUT_FACTOR
        share = max(before.share * _CUT_FACTOR * (1 - throttled_share), safe_share / 4)
        self._setting = replace(before, share=share, safe_share=safe_share)
        # A cut for heavy throttling is never undone.
        self._setting_if_undone = self._setting if is_heavy else before
        self._cut_at = now
        self._calls_since_cut = 0
        self._throttles_in_probation = 0
        self._recent_throttles.clear()

    def _guess_limit(self, now: float) -> float:
        """Returns the recent replies per minute, but at least a quarter of the last safe rate."""
        # Over a second at least, since a burst is not a rate.
        seconds = max(now - self._reply_times[0], 1) if self._reply_times else 1
        floor = (self._setting.guessed_limit or 0) * self._setting.safe_share / 4
        return max(60 * len(self._reply_times) / seconds, floor, _LOWEST_GUESS)
