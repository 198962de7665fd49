"""The cap on what one command spends."""

import math

# Less than this is rounding error. A call that costs nothing is allowed even at the cap.
_NEGLIGIBLE_USD = 1e-12


class Budget:
    """Keeps the bill under a cap: a call is made only once its worst-case cost is reserved.

    When the call ends, its reservation is replaced by what it really cost.
    """

    def __init__(self, cap: float | None) -> None:
        self.cap = math.inf if cap is None else cap
        self._spent = 0.0
        self._reserved = 0.0  # for the calls and batches in flight
        self._earmarked = 0.0  # for calls that are certain to follow
        self._open_reservations = 0

    @property
    def has_reservations(self) -> bool:
        """Whether something in flight may yet cost less than was reserved, and free some money."""
        return self._reserved > 0

    @property
    def exhausted_message(self) -> str:
        return f"The budget of ${self.cap:g} allows no more; a new command may spend it again."

    def allows(self, dollars: float) -> bool:
        """Returns whether this much more can be spent."""
        if dollars < _NEGLIGIBLE_USD:
            return True
        return self._spent + self._reserved + self._earmarked + dollars <= self.cap

    def earmark(self, dollars: float) -> None:
        """Sets money aside for calls that are certain to follow. A negative amount frees it."""
        self._earmarked += dollars

    def reserve(self, worst_cost: float) -> None:
        """Reserves the most that a call or batch can cost, until it is settled."""
        self._reserved += worst_cost
        self._open_reservations += 1

    def settle(self, worst_cost: float, cost: float | None) -> None:
        """Replaces a reservation with the real cost.

        With no `cost`, the call may have been billed unknown to us, so it counts at its worst.
        """
        self._open_reservations -= 1
        # Exactly zero after the last one, so that rounding errors do not look like a reservation.
        self._reserved = self._reserved - worst_cost if self._open_reservations else 0.0
        self._spent += worst_cost if cost is None else cost
