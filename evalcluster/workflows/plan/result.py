"""What `plan` returns, and how it is shown in a terminal."""

from dataclasses import dataclass, field

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import dollars
from evalcluster.errors import counted
from evalcluster.grading.results import Coverage, Estimate


@dataclass(frozen=True)
class SystemDelta:
    """What one system adds to the work."""

    name: str
    new: bool  # since the last run
    retrieved: int
    delta: int  # its pairs that have no grade yet
    alone: int  # those of them that no other system retrieves


@dataclass(frozen=True)
class PriceOption:
    """One way to have the pool judged, and what the pairs that it lacks would cost."""

    judge: str
    reasoning: bool  # False for the grade alone
    current: bool  # as the study has it
    calls: int
    online_usd: float | None
    batch_usd: float | None


@dataclass(frozen=True, kw_only=True)
class Plan(Estimate, Coverage):
    """The pool, the part of it that one judge has yet to grade, and what that would take."""

    depth: int
    retrieved: int
    reuse: float  # 1 - pool / retrieved
    deltas: list[SystemDelta]
    pool_usd: float | None  # for the whole pool
    apart_usd: float | None  # for each system judged on its own
    cost_usd: float | None = 0.0  # spent by this command
    options: list[PriceOption] = field(default_factory=list)  # from `plan` alone

    def show_body(self, out: Terminal) -> None:
        self._show_pool(out)
        self._show_deltas(out)
        self.show_estimate(out)
        if self.calls and len(self.options) > 1:
            self._show_options(out)
        elif self.batch_usd:
            out.say(f'Online {dollars(self.online_usd)}; mode = "batch" {dollars(self.batch_usd)}.')
        self._show_saving(out)
        out.notes(self.notes)

    def _show_pool(self, out: Terminal) -> None:
        pool = self.pool
        out.say(
            f"Pool: {counted(pool.pairs, 'pair')} from {counted(len(self.deltas), 'system')} "
            f"at depth {self.depth}, of {self.retrieved:,} retrieved (reuse {self.reuse:.1%})."
        )
        judge = f"{self.judge} ({self.checkpoint})" if self.checkpoint else self.judge
        counts = f"{pool.pending:,} to judge, {pool.reused:,} reused"
        if pool.failed:
            counts += f", {pool.failed:,} failed"
        out.say(f"Judge {judge}: {counts}.")

    def _show_deltas(self, out: Terminal) -> None:
        rows = []
        for system in self.deltas:
            if system.new or (system.delta and self.calls):
                name = f"{system.name} (new)" if system.new else system.name
                rows.append(
                    [name, f"{system.retrieved:,}", f"{system.delta:,}", f"{system.alone:,}"]
                )
        if rows:
            out.table(["System", "Retrieved", "Delta", "Only its own"], rows)

    def _show_options(self, out: Terminal) -> None:
        rows = [
            [
                f"{option.judge} (now)" if option.current else option.judge,
                "reasoning" if option.reasoning else "grade only",
                f"{option.calls:,}",
                "unknown" if option.online_usd is None else dollars(option.online_usd),
                "" if option.batch_usd is None else dollars(option.batch_usd),
            ]
            for option in self.options
        ]
        out.table(["Judge", "Reply", "Calls", "Online", "Batch"], rows, left=2)
        out.say(
            'Batch is mode = "batch", and grade only is reasoning = false. Each row is a '
            "checkpoint of its own; `drift --against` shows whether a cheaper one agrees.",
            "dim",
        )

    def _show_saving(self, out: Terminal) -> None:
        if self.apart_usd:
            out.say(
                f"The whole pool comes to {dollars(self.pool_usd)}; judging each system apart, to "
                f"{dollars(self.apart_usd)}."
            )
        else:
            times = self.retrieved / self.pool.pairs
            out.say(f"Judging each system apart would take {times:.1f} times the judgments.")
