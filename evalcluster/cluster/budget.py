"""The cap on what one command spends."""

import math


class Budget:
    """A call is made only once its worst-case cost is reserved."""

    def __init__(self, cap: float | None) -> None:
        self.cap = math.inf if cap is None else cap
        self._gone = 0.0
        self._reserved = self._held = 0.0
        self._open = 0

    @property
    def is_unsettled(self) -> bool:
        return self._reserved > 0

    @property
    def reached(self) -> str:
        return f"The budget of ${self.cap:g} allows no more; a new command may spend it again."

    def allows(self, more: float) -> bool:
        return more < 1e-12 or self._gone + self._reserved + self._held + more <= self.cap

    def hold(self, more: float) -> None:
        """For calls that are certain to follow. A negative amount lets go."""
        self._held += more

    def reserve(self, worst: float) -> None:
        self._reserved += worst
        self._open += 1

    def settle(self, worst: float, cost: float | None) -> None:
        """With no `cost`, the call may have been billed unseen, and counts at its worst."""
        self._open -= 1
        self._reserved = self._reserved - worst if self._open else 0.0
        self._gone += worst if cost is None else cost
