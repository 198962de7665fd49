"""What `store` returns, and how it is shown in a terminal."""

from collections import Counter
from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import dollars
from evalcluster.errors import counted
from evalcluster.grading.results import Failure, show_failed_pairs
from evalcluster.results.base import BAD_INPUT, DONE, Result


@dataclass(frozen=True)
class CheckpointStatus:
    """What the store holds under one checkpoint."""

    checkpoint: str
    judgments: int
    failed: int  # pairs that have failures and no grade
    cost_usd: float  # failures included
    open_batches: int
    parts: int
    bytes: int


@dataclass(frozen=True, kw_only=True)
class StoreStatus(Result):
    """What the store holds, and what was paid for it."""

    store: str
    checkpoints: list[CheckpointStatus]
    rescores_usd: float  # spent on drift checks
    cost_usd: float

    def show_body(self, out: Terminal) -> None:
        rows = [
            [
                status.checkpoint,
                f"{status.judgments:,}",
                f"{status.failed:,}",
                f"{status.open_batches:,}",
                f"{status.parts:,}",
                f"{status.bytes / 1e6:,.1f} MB",
                dollars(status.cost_usd),
            ]
            for status in self.checkpoints
        ]
        header = ["Checkpoint", "Judgments", "Failed", "Open batches", "Parts", "Size", "Spent"]
        out.table(header, rows)
        total = f"{self.store}: {dollars(self.cost_usd)} spent in all"
        if self.rescores_usd:
            total += f", {dollars(self.rescores_usd)} of it on drift checks"
        out.say(f"{total}.")


@dataclass(frozen=True)
class StoredFailure(Failure):
    """A failed pair, with the judge's raw reply."""

    checkpoint: str
    raw: str | None
    cost_usd: float  # of all its attempts


@dataclass(frozen=True, kw_only=True)
class FailureList(Result):
    """The pairs that have failed and still have no grade."""

    failures: list[StoredFailure]

    def show_body(self, out: Terminal) -> None:
        kinds = Counter((failure.checkpoint, failure.kind) for failure in self.failures)
        for (checkpoint, kind), count in sorted(kinds.items()):
            out.say(f"{checkpoint}: {count:,} {kind}")
        show_failed_pairs(out, self.failures, len(self.failures))


@dataclass(frozen=True, kw_only=True)
class Verification(Result):
    """The outcome of reading every file of the store."""

    files: int
    damaged: dict[str, str]  # each file, with what is wrong
    set_aside: bool
    error: str | None

    @property
    def exit_status(self) -> int:
        return BAD_INPUT if self.error else DONE

    def show_body(self, out: Terminal) -> None:
        action = "; set aside" if self.set_aside else ""
        for key, problem in self.damaged.items():
            out.say(f"{key}: {problem}{action}", "red")
        out.say(f"Read {counted(self.files, 'file')}; {len(self.damaged):,} damaged.")
        if self.error:
            out.say(f"Error: {self.error}", "bold red")


@dataclass(frozen=True, kw_only=True)
class Compaction(Result):
    """How many parts were merged into how many."""

    merged: int
    written: int

    def show_body(self, out: Terminal) -> None:
        out.say(f"Merged {counted(self.merged, 'part')} into {self.written:,}.")


@dataclass(frozen=True, kw_only=True)
class Forgetting(Result):
    """How many documents were forgotten."""

    documents: int
    rows: int  # that lost text

    def show_body(self, out: Terminal) -> None:
        documents = counted(self.documents, "document")
        out.say(f"Removed the text of {documents} from {counted(self.rows, 'row')}.")
