"""How one judge's work stands. The dispatcher writes it; the progress display reads it."""

from dataclasses import dataclass, field

from evalcluster.errors import SetupError


@dataclass
class JudgeProgress:
    judge: str
    total: int = 0
    graded: int = 0
    failed: int = 0
    shared: int = 0  # judged meanwhile by another job
    calls: int = 0
    has_answered: bool = False  # online, in any shift
    throttled: int = 0
    cost: float = 0.0
    unpriced: int = 0  # calls whose cost is not known
    serving_since: float = 0.0  # when the latest shift's first worker was up
    served_until: float = 0.0
    waiting_for: str | None = None
    warnings: list[str] = field(default_factory=list)  # of servers that the job does without
    servers_up: int | None = None  # where it has several, or runs its own
    outages: int = 0  # of one of them
    stopped: str | None = None  # why, if it ended early
    error: SetupError | None = None

    @property
    def done(self) -> int:
        return self.graded + self.failed + self.shared

    @property
    def known_cost(self) -> float | None:
        return self.cost if self.cost or not self.unpriced else None

    @property
    def ended_early(self) -> bool:
        return bool(self.stopped or self.error)

    def record_error(self, error: SetupError | None) -> None:
        """Keeps the first error, which is the cause of any that follow."""
        self.error = self.error or error

    def explain(self, incomplete: str | None) -> str | None:
        """Puts why the judge stopped before what that left undone."""
        return incomplete and " ".join(filter(None, [self.stopped, incomplete]))
