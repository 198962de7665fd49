"""Token buckets that hold one second of a minute's limit, the strictest that providers describe."""

import math
import time


class Limits:
    def __init__(self, stated=True, **per_minute):
        self.per_minute, self.stated = per_minute, stated
        self._levels, self._filled = {}, time.monotonic()

    def admit(self, demand):
        """Seconds to wait, or 0."""
        now = time.monotonic()
        seconds, self._filled = now - self._filled, now
        wait = 0
        for kind, limit in self.per_minute.items():
            rate = limit / 60
            level = self._levels[kind] = min(self._levels.get(kind, rate) + rate * seconds, rate)
            wait = max(wait, (min(demand.get(kind, 0), rate) - level) / rate)
        if wait <= 0:
            self.charge(demand)
        return max(wait, 0)

    def charge(self, demand):
        for kind in self._levels:
            self._levels[kind] -= demand.get(kind, 0)

    def headers(self, provider):
        headers = {}
        for kind, limit in self.per_minute.items() if self.stated else ():
            level = self._levels.get(kind, limit / 60)
            parts = {"limit": limit, "remaining": max(0, math.floor(level))}
            for part, value in parts.items():
                claude = f"anthropic-ratelimit-{kind.replace('_', '-')}-{part}"
                name = claude if provider == "anthropic" else f"x-ratelimit-{part}-{kind}"
                headers[name] = str(value)
        return headers
