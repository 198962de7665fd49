"""What the `store` commands return."""

from dataclasses import dataclass

from evalcluster.results.base import BAD_INPUT, DONE, Result
from evalcluster.results.study import Failure


@dataclass(frozen=True)
class CheckpointStatus:
    checkpoint: str
    judgments: int
    failed: int  # pairs that have failures and no grade
    cost_usd: float  # failures included
    open_batches: int
    parts: int
    bytes: int


@dataclass(frozen=True, kw_only=True)
class StoreStatus(Result):
    store: str
    checkpoints: list[CheckpointStatus]
    rescores_usd: float  # spent on drift checks
    cost_usd: float


@dataclass(frozen=True)
class StoredFailure(Failure):
    checkpoint: str
    raw: str | None
    cost_usd: float  # of all its attempts


@dataclass(frozen=True, kw_only=True)
class FailureList(Result):
    failures: list[StoredFailure]


@dataclass(frozen=True, kw_only=True)
class Verification(Result):
    files: int
    damaged: dict[str, str]  # each file, with what is wrong
    set_aside: bool
    error: str | None

    @property
    def exit_status(self) -> int:
        return BAD_INPUT if self.error else DONE


@dataclass(frozen=True, kw_only=True)
class Compaction(Result):
    merged: int
    written: int


@dataclass(frozen=True, kw_only=True)
class Forgetting(Result):
    documents: int
    rows: int  # that lost text
