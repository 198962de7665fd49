"""The progress of one judge's work."""

from dataclasses import dataclass, field

from evalcluster.errors import SetupError


@dataclass
class JudgeProgress:
    """One judge's counts and state, over a whole command.

    The runners write it. The progress display, the metrics and the command's result read it.
    """

    judge: str
    # Pairs.
    total: int = 0
    graded: int = 0
    failed: int = 0
    shared: int = 0  # judged meanwhile by another job
    # Calls, with retries.
    calls: int = 0
    has_answered: bool = False  # whether any online call of this command got a reply
    throttled: int = 0  # calls that got a 429
    cost: float = 0.0
    unpriced: int = 0  # calls whose cost is not known
    # The latest online run, by `clock.now`: when its first worker was up, and when it ended.
    serving_since: float = 0.0
    served_until: float = 0.0
    waiting_for: str | None = None  # what holds the work up now, as the display words it
    # For a judge that has several servers, or starts its own.
    warnings: list[str] = field(default_factory=list)  # about servers that the job goes on without
    servers_up: int | None = None
    outages: int = 0  # how often one of them went down
    # Why the work ended early, if it did.
    stopped: str | None = None  # a reason that leaves the result incomplete, such as the budget
    error: SetupError | None = None  # a fault of the set-up. Once set, it is never cleared
    # The workflow reports the error as a finding, as `drift` does a changed model, not as a fault.
    error_is_finding: bool = False

    @property
    def done(self) -> int:
        """The number of pairs that need no more calls."""
        return self.graded + self.failed + self.shared

    @property
    def known_cost(self) -> float | None:
        """The cost of the priced calls, or None if calls were made and none had a price."""
        if self.unpriced and not self.cost:
            return None
        return self.cost

    @property
    def ended_early(self) -> bool:
        return bool(self.stopped or self.error)

    @property
    def fault(self) -> SetupError | None:
        """The error that should fail the command, if there is one."""
        return None if self.error_is_finding else self.error

    def record_error(self, error: SetupError | None) -> None:
        """Keeps the first error, which is the cause of any that follow."""
        self.error = self.error or error

    def with_stop_reason(self, incomplete: str | None) -> str | None:
        """Returns `incomplete`, which says what is left undone, after why the judge stopped."""
        if incomplete and self.stopped:
            return f"{self.stopped} {incomplete}"
        return incomplete
