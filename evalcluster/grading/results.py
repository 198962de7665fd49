"""The parts of results that describe a judge's work: its coverage of a pool, and estimates."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import dollars, duration
from evalcluster.errors import counted
from evalcluster.results.base import Result


@dataclass(frozen=True)
class PoolCounts:
    """Distinct pairs of ids. The last four add up to the first; repeated text is reused."""

    pairs: int
    reused: int
    judged: int
    failed: int
    pending: int


@dataclass(frozen=True)
class Failure:
    query_id: str
    doc_id: str
    kind: str
    message: str | None  # None once the document is forgotten
    runs: int


@dataclass(frozen=True, kw_only=True)
class Coverage(Result):
    """How much of a study's pool one judge has graded."""

    judge: str
    checkpoint: str | None  # None for labels, and until the model is pinned
    pool: PoolCounts
    failures: list[Failure]  # the first few

    def show_failures(self, out: Terminal) -> None:
        if self.failures:
            show_failed_pairs(out, self.failures, self.pool.failed)


@dataclass(frozen=True, kw_only=True)
class Estimate(Result):
    """What it would take for one judge to grade what it lacks."""

    judge: str
    calls: int  # after a run, those that were made
    input_tokens: int
    output_tokens: int
    estimate_usd: float | None  # None when the price is unknown
    online_usd: float | None
    batch_usd: float | None  # None where there is no batch service
    estimate_seconds: float
    time_basis: str
    is_ceiling: bool = False  # the command stops as soon as it can

    def show_body(self, out: Terminal) -> None:
        self.show_estimate(out)
        out.notes(self.notes)

    def show_estimate(self, out: Terminal) -> None:
        """Prints the cost and time in one line, if any call is needed."""
        if self.calls:
            head = "Estimate, if nothing could be left out" if self.is_ceiling else "Estimate"
            out.say(f"{head}: {what_it_takes(self)} ({self.time_basis}).", "bold")


def what_it_takes(estimate: Estimate) -> str:
    calls = f"{counted(estimate.calls, 'call')} to {estimate.judge}"
    return (
        f"{dollars(estimate.estimate_usd)} for {calls}, about {duration(estimate.estimate_seconds)}"
    )


def show_failed_pairs(out: Terminal, failures: Sequence[Failure], count: int) -> None:
    out.say(f"{counted(count, 'pair')} failed{':' if count else '.'}", "red" if count else "")
    if count:
        rows = [[f.query_id, f.doc_id, str(f.runs), f.kind, f.message or ""] for f in failures]
        out.table(["Query", "Document", "Runs", "Failure", "Why"], rows, left=5)
    if count > len(failures):
        out.say(f"... and {count - len(failures):,} more.")
