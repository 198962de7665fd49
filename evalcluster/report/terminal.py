"""Results as text. Nothing that users wrote is ever read as markup."""

from collections import Counter
from collections.abc import Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from evalcluster.errors import counted, examples
from evalcluster.report.text import dollars, duration, inert
from evalcluster.results import (
    Compaction,
    Coverage,
    Demo,
    Export,
    Failure,
    FailureList,
    Forgetting,
    Leaderboard,
    NewStudy,
    Plan,
    Result,
    Run,
    StoreStatus,
    SystemResult,
    Verification,
)


class Terminal:
    def __init__(self, file: TextIO) -> None:
        self._console = Console(file=file, soft_wrap=True)
        self._noted: set[str] = set()

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(inert(text), style))

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> None:
        """Never squeezed to the terminal's width: a cut name or figure would mislead."""
        cells = [[inert(cell).replace("\n", r"\n") for cell in row] for row in (header, *rows)]
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        for number, row in enumerate(cells):
            padded = [
                cell + gap if column < left else gap + cell
                for column, cell in enumerate(row)
                for gap in [" " * (widths[column] - cell_len(cell))]
            ]
            self.say("  ".join(padded).rstrip(), "" if number else "bold")

    def show(self, result: Result) -> None:
        match result:
            case Run():
                self._run(result)
            case Plan():
                self.plan(result)
            case Leaderboard():
                self._leaderboard(result)
            case Export():
                self.say(f"Wrote {counted(result.rows, 'judgment')} to {result.output}.")
            case NewStudy():
                self.say(f"Wrote {result.study}. Next: `evalcluster plan`, which spends nothing.")
            case _:
                self._store(result)
        self._remarks(result)
        if isinstance(result, Demo):
            self.say(
                f"\nThe study is {result.study}. Add a run beside the others and run it again."
            )

    def plan(self, plan: Plan) -> None:
        self.say(
            f"Pool: {counted(plan.pool.pairs, 'pair')} from {counted(len(plan.deltas), 'system')} "
            f"at depth {plan.depth}, of {plan.retrieved:,} retrieved (reuse {plan.reuse:.1%})."
        )
        given_up = f", {plan.pool.failed:,} failed" * bool(plan.pool.failed)
        self.say(
            f"Judge {plan.judge}{f' ({plan.checkpoint})' if plan.checkpoint else ''}: "
            f"{plan.pool.pending:,} to judge, {plan.pool.reused:,} reused{given_up}."
        )
        rows = [
            [system.name + " (new)" * system.new, *(f"{n:,}" for n in counts)]
            for system in plan.deltas
            if system.new or system.delta
            for counts in [(system.retrieved, system.delta, system.alone)]
        ]
        if rows and (plan.calls or any(system.new for system in plan.deltas)):
            self.table(["System", "Retrieved", "Delta", "Only its own"], rows)
        if plan.calls:
            self.say(
                f"Estimate: {dollars(plan.estimate_usd)} for {counted(plan.calls, 'call')}, "
                f"about {duration(plan.estimate_seconds)} ({plan.time_basis}).",
                "bold",
            )
        if plan.calls and plan.batch_usd:
            self.say(
                f'Online {dollars(plan.online_usd)}; mode = "batch" {dollars(plan.batch_usd)}.'
            )
        if plan.apart_usd:
            self.say(
                f"The whole pool comes to {dollars(plan.pool_usd)}; judging each system apart, "
                f"to {dollars(plan.apart_usd)}."
            )
        else:
            times = plan.retrieved / plan.pool.pairs
            self.say(f"Judging each system apart would take {times:.1f} times the judgments.")
        self._notes(plan)

    def _run(self, run: Run) -> None:
        for result in (run, *run.others):
            pool = result.pool
            self.say(
                f"\n{result.judge}: {pool.judged:,} judged, {pool.reused:,} reused, "
                f"{pool.failed:,} failed, {pool.pending:,} pending."
            )
            self._leaderboard(result)
            if result is not run:
                self._remarks(result)
        self.say(f"Spent {dollars(run.cost_usd)} on {counted(run.calls, 'call')}.")

    def _leaderboard(self, board: Leaderboard) -> None:
        rows = [
            [
                str(system.group),
                system.name,
                *(_score(system, metric) for metric in board.metrics),
                "-".join(map(str, dict.fromkeys(system.rank_interval))),
            ]
            for system in board.systems
        ]
        self.table(["Group", "System", *board.metrics, "Rank"], rows, left=2)
        self.say(_verdict(board), "bold")
        legend = (
            f"Over {counted(board.queries, 'query', 'queries')}. Brackets and ranks are 95% "
            "intervals, and a group is tied with its leader."
        )
        if any(system.ranges for system in board.systems):
            legend += " 'a to b' is the range that missing grades allow."
        self.say(" ".join([legend, *board.definitions]), "dim")
        by_query = [
            [system.name, query, *(f"{scores[metric][query]:.4f}" for metric in board.metrics)]
            for system in board.systems
            if (scores := system.per_query)
            for query in scores[board.metrics[0]]
        ]
        if by_query:
            self.table(["System", "Query", *board.metrics], by_query, left=2)

    def _store(self, result: Result) -> None:
        match result:
            case StoreStatus():
                rows = [
                    [
                        c.checkpoint,
                        *(f"{n:,}" for n in (c.judgments, c.failed, c.open_batches, c.parts)),
                        f"{c.bytes / 1e6:,.1f} MB",
                        dollars(c.cost_usd),
                    ]
                    for c in result.checkpoints
                ]
                header = [
                    "Checkpoint",
                    "Judgments",
                    "Failed",
                    "Open batches",
                    "Parts",
                    "Size",
                    "Spent",
                ]
                self.table(header, rows)
                self.say(f"{dollars(result.cost_usd)} spent in all, in {result.store}.")
            case FailureList():
                kinds = Counter((f.checkpoint, f.kind) for f in result.failures)
                for (checkpoint, kind), count in sorted(kinds.items()):
                    self.say(f"{checkpoint}: {count:,} {kind}")
                self._failures(result.failures, len(result.failures))
            case Verification():
                for key, problem in result.damaged.items():
                    self.say(f"{key}: {problem}{'; set aside' * result.set_aside}", "red")
                self.say(f"Read {counted(result.files, 'file')}; {len(result.damaged):,} damaged.")
                if result.error:
                    self.say(f"Error: {result.error}", "bold red")
            case Compaction():
                self.say(f"Merged {counted(result.merged, 'part')} into {result.written:,}.")
            case Forgetting():
                documents = counted(result.documents, "document")
                self.say(f"Removed the text of {documents} from {counted(result.rows, 'row')}.")

    def _failures(self, failures: Sequence[Failure], count: int) -> None:
        self.say(f"{counted(count, 'pair')} failed{':' if count else '.'}", "red" if count else "")
        if count:
            rows = [[f.query_id, f.doc_id, str(f.runs), f.kind, f.message or ""] for f in failures]
            self.table(["Query", "Document", "Runs", "Failure", "Why"], rows, left=5)
        if count > len(failures):
            self.say(f"... and {count - len(failures):,} more.")

    def _notes(self, result: Result) -> None:
        for note in result.notes:
            if note not in self._noted:
                self._noted.add(note)
                self.say(f"Note: {note}", "yellow")

    def _remarks(self, result: Result) -> None:
        self._notes(result)
        if isinstance(result, Coverage) and result.failures:
            self._failures(result.failures, result.pool.failed)
        if result.incomplete:
            self.say(f"Incomplete: {result.incomplete}", "bold red")


def _score(system: SystemResult, metric: str) -> str:
    score = system.scores[metric]
    if score is None:
        return "{:.4f} to {:.4f}".format(*system.ranges[metric])
    return "{:.4f} [{:.3f}, {:.3f}]".format(score, *system.intervals[metric])


def _verdict(board: Leaderboard) -> str:
    leader, *tied = board.best
    if not board.settled:
        return f"Undecided on {board.metrics[0]}: any of {examples(board.best, 8)} could be best."
    if tied:
        return f"Best on {board.metrics[0]}: {leader}, tied with {examples(tied, 8)}."
    return f"Best on {board.metrics[0]}: {leader}."
