"""What submit and campaign return."""

from dataclasses import dataclass, field
from typing import Any

from evalcluster.results.base import Result, Spent
from evalcluster.results.study import Comparison


@dataclass(frozen=True)
class JobRecord:
    """A job as Ray knows it."""

    id: str
    state: str  # pending, running, succeeded, stopped, or failed for any exit status but 0
    command: str
    study: str
    submitted: str
    status: int | None  # the exit status of its process

    @property
    def has_ended(self) -> bool:
        return self.state not in ("pending", "running")


@dataclass(frozen=True, kw_only=True)
class JobList(Result):
    jobs: list[JobRecord]  # oldest first


@dataclass(frozen=True, kw_only=True)
class Submission(Result):
    job: JobRecord
    address: str
    status: int | None = None  # the command's exit status, once it has ended
    error: str | None = None
    answer: dict[str, Any] = field(default_factory=dict)  # what it prints with --json
    printed: str | None = None  # what it prints with an option such as --markdown

    @property
    def exit_status(self) -> int:
        return super().exit_status if self.status is None else self.status

    def to_dict(self) -> dict[str, Any]:
        """The command's own object, so that a script reads a submitted one as it does any other."""
        own = {key: value for key, value in super().to_dict().items() if value not in (None, [])}
        del own["answer"]
        return {"notes": [], "incomplete": None} | self.answer | own


@dataclass(frozen=True)
class Validation:
    """A judge's leaderboard on one metric, against that of human labels. Undefined is None."""

    metric: str
    queries: int  # that both graded whole
    rho: float | None
    tau: float | None
    same_order: float | None  # the share of pairs of systems
    same_order_or_tied: float | None  # the same, excusing pairs that the labels leave tied
    bias: float | None  # the mean score over the mean by the labels, less 1


@dataclass(frozen=True, kw_only=True)
class CampaignEntry(Comparison):
    """One study under one judge."""

    study: str
    reuse: float  # 1 - pool / retrieved
    calls: int
    cost_usd: float | None  # spent by this command
    pool_cost_usd: float | None  # paid for the pool's judgments, by whichever command
    validation: list[Validation]  # empty without human labels


@dataclass(frozen=True, kw_only=True)
class CampaignResult(Spent):
    entries: list[CampaignEntry]

    main_tables = ("entries",)
