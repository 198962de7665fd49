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

    def show_body(self, out: Terminal) -> None:
        rows = [
            [
                own.checkpoint,
                *(
                    f"{count:,}"
                    for count in (own.judgments, own.failed, own.open_batches, own.parts)
                ),
                f"{own.bytes / 1e6:,.1f} MB",
                dollars(own.cost_usd),
            ]
            for own in self.checkpoints
        ]
        out.table(
            ["Checkpoint", "Judgments", "Failed", "Open batches", "Parts", "Size", "Spent"], rows
        )
        checks = f", {dollars(self.rescores_usd)} of it on drift checks" * bool(self.rescores_usd)
        out.say(f"{self.store}: {dollars(self.cost_usd)} spent in all{checks}.")


@dataclass(frozen=True)
class StoredFailure(Failure):
    checkpoint: str
    raw: str | None
    cost_usd: float  # of all its attempts


@dataclass(frozen=True, kw_only=True)
class FailureList(Result):
    failures: list[StoredFailure]

    def show_body(self, out: Terminal) -> None:
        kinds = Counter((failure.checkpoint, failure.kind) for failure in self.failures)
        for (checkpoint, kind), count in sorted(kinds.items()):
            out.say(f"{checkpoint}: {count:,} {kind}")
        show_failed_pairs(out, self.failures, len(self.failures))


@dataclass(frozen=True, kw_only=True)
class Verification(Result):
    files: int
    damaged: dict[str, str]  # each file, with what is wrong
    set_aside: bool
    error: str | None

    @property
    def exit_status(self) -> int:
        return BAD_INPUT if self.error else DONE

    def show_body(self, out: Terminal) -> None:
        for key, problem in self.damaged.items():
            out.say(f"{key}: {problem}{'; set aside' * self.set_aside}", "red")
        out.say(f"Read {counted(self.files, 'file')}; {len(self.damaged):,} damaged.")
        if self.error:
            out.say(f"Error: {self.error}", "bold red")


@dataclass(frozen=True, kw_only=True)
class Compaction(Result):
    merged: int
    written: int

    def show_body(self, out: Terminal) -> None:
        out.say(f"Merged {counted(self.merged, 'part')} into {self.written:,}.")


@dataclass(frozen=True, kw_only=True)
class Forgetting(Result):
    documents: int
    rows: int  # that lost text

    def show_body(self, out: Terminal) -> None:
        documents = counted(self.documents, "document")
        out.say(f"Removed the text of {documents} from {counted(self.rows, 'row')}.")
