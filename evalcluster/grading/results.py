"""The parts of results that describe a judge's work: its coverage of a pool, and estimates."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import dollars, duration
from evalcluster.errors import counted
from evalcluster.results.base import Result


@dataclass(frozen=True)
class PoolCounts:
    """How many pairs of ids the pool has, and how they stand. The last four add up to the first.

    A pair whose texts repeat another pair's counts as reused.
    """

    pairs: int
    reused: int
    judged: int
    failed: int
    pending: int


@dataclass(frozen=True)
class Failure:
    """A pair that has no grade, with the latest reason."""

    query_id: str
    doc_id: str
    kind: str
    message: str | None  # None once the document is forgotten
    runs: int  # in how many commands it has failed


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
    is_ceiling: bool = False  # the command may need far fewer calls

    def show_body(self, out: Terminal) -> None:
        self.show_estimate(out)
        out.notes(self.notes)

    def show_estimate(self, out: Terminal) -> None:
        """Prints the cost and time in one line, if any call is needed."""
        if self.calls:
            head = "Estimate, if nothing could be left out" if self.is_ceiling else "Estimate"
            out.say(f"{head}: {self.in_words()} ({self.time_basis}).", "bold")

    def in_words(self) -> str:
        """Returns a phrase such as "$1.20 for 900 calls to gpt, about 2 min"."""
        calls = f"{counted(self.calls, 'call')} to {self.judge}"
        return f"{dollars(self.estimate_usd)} for {calls}, about {duration(self.estimate_seconds)}"


def show_failed_pairs(out: Terminal, failures: Sequence[Failure], count: int) -> None:
    """Prints how many pairs failed, and a table of `failures`, which may be only some of them."""
    if not count:
        out.say("0 pairs failed.")
        return
    out.say(f"{counted(count, 'pair')} failed:", "red")
    rows = [
        [failure.query_id, failure.doc_id, str(failure.runs), failure.kind, failure.message or ""]
        for failure in failures
    ]
    out.table(["Query", "Document", "Runs", "Failure", "Why"], rows, left=5)
    if count > len(failures):
        out.say(f"... and {count - len(failures):,} more.")
