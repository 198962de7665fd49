"""The `store` commands in a terminal."""

from collections import Counter

from evalcluster.errors import counted
from evalcluster.report.body import body
from evalcluster.report.study import show_failures
from evalcluster.report.terminal import Terminal
from evalcluster.report.text import dollars
from evalcluster.results import Compaction, FailureList, Forgetting, StoreStatus, Verification


@body.register
def _status(status: StoreStatus, out: Terminal) -> None:
    rows = [
        [
            own.checkpoint,
            *(f"{count:,}" for count in (own.judgments, own.failed, own.open_batches, own.parts)),
            f"{own.bytes / 1e6:,.1f} MB",
            dollars(own.cost_usd),
        ]
        for own in status.checkpoints
    ]
    out.table(["Checkpoint", "Judgments", "Failed", "Open batches", "Parts", "Size", "Spent"], rows)
    checks = f", {dollars(status.rescores_usd)} of it on drift checks" * bool(status.rescores_usd)
    out.say(f"{status.store}: {dollars(status.cost_usd)} spent in all{checks}.")


@body.register
def _failure_list(listed: FailureList, out: Terminal) -> None:
    kinds = Counter((failure.checkpoint, failure.kind) for failure in listed.failures)
    for (checkpoint, kind), count in sorted(kinds.items()):
        out.say(f"{checkpoint}: {count:,} {kind}")
    show_failures(out, listed.failures, len(listed.failures))


@body.register
def _verification(result: Verification, out: Terminal) -> None:
    for key, problem in result.damaged.items():
        out.say(f"{key}: {problem}{'; set aside' * result.set_aside}", "red")
    out.say(f"Read {counted(result.files, 'file')}; {len(result.damaged):,} damaged.")
    if result.error:
        out.say(f"Error: {result.error}", "bold red")


@body.register
def _compaction(result: Compaction, out: Terminal) -> None:
    out.say(f"Merged {counted(result.merged, 'part')} into {result.written:,}.")


@body.register
def _forgetting(result: Forgetting, out: Terminal) -> None:
    documents = counted(result.documents, "document")
    out.say(f"Removed the text of {documents} from {counted(result.rows, 'row')}.")
