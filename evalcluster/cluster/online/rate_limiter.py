"""How fast calls may start: evenly under the limits that replies state, and slower after 429s."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace

from evalcluster.judges.replies import Fault

Demand = Mapping[str, float]  # requests, tokens, input_tokens, output_tokens

_FULL = 0.985
_BURST_SECONDS = 0.15  # a minute's limit may be enforced second by second
_LONGEST_PAUSE = 600
_USE_SECONDS = 10  # over about which the use of a limit is averaged
_WINDOW, _TRIAL = 40, 80  # calls


@dataclass(frozen=True)
class _Setting:
    share: float = 0.25  # of the limits
    safe: float = _FULL  # up to here the share recovers fast, and beyond with care
    guessed: float | None = None  # requests a minute, for a server that states no limit


class RateLimiter:
    """Each cut is a trial. If 429s go on at a trickle, they were not our doing: the cut is undone,
    and it takes more of them to cause the next."""

    def __init__(self) -> None:
        self._caps: dict[str, float] = {}
        self._stated: Demand = {}
        self._setting = self._before_cut = _Setting()
        self._levels: dict[str, float] = {}
        self._taken: dict[str, float] = {}  # fading with age
        self._filled = self._cut_at = -math.inf
        self._answered: deque[float] = deque(maxlen=200)
        self._recent: deque[bool] = deque(maxlen=_WINDOW)
        self._since_cut = _TRIAL
        self._in_trial = self._in_a_row = 0
        self._tolerance = 2
        self.held_back = False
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
        share, guessed = self._setting.share, self._setting.guessed
        known = self._stated or ({"requests": guessed} if guessed else {})
        limits = {kind: limit * share for kind, limit in known.items()}
        for kind, cap in self._caps.items():
            limits[kind] = min(cap * min(share, _FULL), limits.get(kind, math.inf))
        return {kind: limit / 60 for kind, limit in limits.items()}

    def refill(self, now: float) -> None:
        self._taken = self._faded(now)
        seconds, self._filled = min(now - self._filled, 1.0), now
        if now < self.paused_until:
            return
        if self.held_back:
            self._speed_up(seconds, now)
        self.held_back = False
        self._levels = {
            kind: min(self._levels.get(kind, 0) + rate * seconds, rate * _BURST_SECONDS)
            for kind, rate in self._rates().items()
        }

    def _faded(self, now: float) -> dict[str, float]:
        kept = math.exp(min(self._filled - now, 0) / _USE_SECONDS)
        return {kind: taken * kept for kind, taken in self._taken.copy().items()}

    def use(self, now: float) -> dict[str, float]:
        """The share of each limit that has been taken of late. Any thread may ask."""
        taken, known = self._faded(now), (self._stated, self._caps.copy())
        limits = {
            kind: min(own.get(kind, math.inf) for own in known) for kind in {*known[0], *known[1]}
        }
        return {kind: taken.get(kind, 0) * 60 / _USE_SECONDS / limits[kind] for kind in limits}

    def _speed_up(self, seconds: float, now: float) -> None:
        share, safe = self._setting.share, self._setting.safe
        if share < safe:
            share = min(share * 1.5**seconds, safe)
        elif self._since_cut >= _TRIAL:
            # Bolder the longer all has been well: whoever shared the quota may have left.
            calm = min(now - self._cut_at, self._since_cut / 40, 30)
            ceiling = math.inf if self._setting.guessed and not self._stated else _FULL
            share = min(share * (1.01 + calm**2 / 4000) ** seconds, ceiling)
        self._setting = replace(self._setting, share=share)

    def is_open(self, now: float) -> bool:
        if now < self.paused_until:
            return False
        self.held_back = any(level <= 0 for level in self._levels.values())
        return not self.held_back

    def charge(self, demand: Demand) -> None:
        """A level can go below zero, so that a call larger than the burst still passes."""
        for kind in self._levels:
            self._levels[kind] -= demand.get(kind, 0)
            self._taken[kind] = self._taken.get(kind, 0) + demand.get(kind, 0)

    def record(self, fault: Fault | None, sent: float, now: float) -> None:
        throttled = fault is not None and fault.kind == "throttled"
        wait = min(fault.retry_after or 1, _LONGEST_PAUSE) if fault and throttled else 0
        self._in_a_row = self._in_a_row + 1 if throttled else 0
        blocked = wait > 1 or self._in_a_row > 2
        if blocked:
            self.paused_until = max(self.paused_until, now + wait)
        if fault is None:
            self._answered.append(now)
        if sent < self._cut_at:  # a call from before the last cut says nothing about it
            return
        self._recent.append(throttled)
        self._since_cut += 1
        on_trial = self._since_cut <= _TRIAL
        self._in_trial += throttled and on_trial
        # With no limit to go by, a few 429s are no ground to guess one: more load will tell.
        unbounded = not (self._stated or self._setting.guessed)
        enough = _WINDOW // 4 if on_trial or unbounded else self._tolerance
        if blocked or (throttled and sum(self._recent) >= enough):
            self._cut(1 if wait > 1 else sum(self._recent) / max(len(self._recent), 20), now)
        elif self._since_cut == _TRIAL and self._in_trial:
            self._setting, self._tolerance = self._before_cut, min(self._tolerance + 3, 10)
            self._recent.clear()
        elif self._since_cut == _TRIAL:
            self._tolerance = max(self._tolerance - 2, 2)

    def _cut(self, refused: float, now: float) -> None:
        setting = self._before_cut = self._setting
        if not self._stated and (not setting.guessed or refused > 0.25):
            # The rate of the latest answers, over a second at least: a burst is no rate.
            span = max(now - self._answered[0], 1) if self._answered else 1
            least = (setting.guessed or 0) * setting.safe / 4
            setting = self._before_cut = _Setting(
                1.0, 1.0, max(60 * len(self._answered) / span, least, 60)
            )
        # A block that outlasts its pause meets us as we ramp up, and says little of the limit.
        safe = max(setting.share, setting.safe * 0.7, 0.01) * 0.9
        share = max(setting.share * 0.9 * (1 - refused), safe / 4)
        self._setting = replace(setting, safe=safe, share=share)
        if refused > 0.25:  # plainly our doing
            self._before_cut = self._setting
        self._cut_at, self._since_cut, self._in_trial = now, 0, 0
        self._recent.clear()
