"""What `plan` returns, and how it is shown in a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from evalcluster.display.terminal import Terminal
from evalcluster.display.text import dollars
from evalcluster.errors import counted
from evalcluster.grading.results import Coverage, Estimate


@dataclass(frozen=True)
class SystemDelta:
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
    depth: int
    retrieved: int
    reuse: float  # 1 - pool / retrieved
    deltas: list[SystemDelta]
    pool_usd: float | None  # for the whole pool
    apart_usd: float | None  # for each system judged on its own
    cost_usd: float | None = 0.0  # spent by this command
    options: list[PriceOption] = field(default_factory=list)  # from `plan` alone

    def show_body(self, out: Terminal) -> None:
        _pool(out, self)
        self.show_estimate(out)
        _alternatives(out, self)
        out.notes(self.notes)


def _pool(out: Terminal, plan: Plan) -> None:
    out.say(
        f"Pool: {counted(plan.pool.pairs, 'pair')} from {counted(len(plan.deltas), 'system')} "
        f"at depth {plan.depth}, of {plan.retrieved:,} retrieved (reuse {plan.reuse:.1%})."
    )
    given_up = f", {plan.pool.failed:,} failed" * bool(plan.pool.failed)
    out.say(
        f"Judge {plan.judge}{f' ({plan.checkpoint})' if plan.checkpoint else ''}: "
        f"{plan.pool.pending:,} to judge, {plan.pool.reused:,} reused{given_up}."
    )
    rows = [
        [s.name + " (new)" * s.new, *(f"{n:,}" for n in (s.retrieved, s.delta, s.alone))]
        for s in plan.deltas
        if s.new or (s.delta and plan.calls)
    ]
    if rows:
        out.table(["System", "Retrieved", "Delta", "Only its own"], rows)


def _alternatives(out: Terminal, plan: Plan) -> None:
    if plan.calls and len(plan.options) > 1:
        _options(out, plan.options)
    elif plan.batch_usd:
        out.say(f'Online {dollars(plan.online_usd)}; mode = "batch" {dollars(plan.batch_usd)}.')
    if plan.apart_usd:
        whole, apart = dollars(plan.pool_usd), dollars(plan.apart_usd)
        out.say(f"The whole pool comes to {whole}; judging each system apart, to {apart}.")
    else:
        times = plan.retrieved / plan.pool.pairs
        out.say(f"Judging each system apart would take {times:.1f} times the judgments.")


def _options(out: Terminal, options: Sequence[PriceOption]) -> None:
    rows = [
        [
            option.judge + " (now)" * option.current,
            "reasoning" if option.reasoning else "grade only",
            f"{option.calls:,}",
            "unknown" if option.online_usd is None else dollars(option.online_usd),
            "" if option.batch_usd is None else dollars(option.batch_usd),
        ]
        for option in options
    ]
    out.table(["Judge", "Reply", "Calls", "Online", "Batch"], rows, left=2)
    out.say(
        'Batch is mode = "batch", and grade only is reasoning = false. Each row is a checkpoint of '
        "its own; `drift --against` shows whether a cheaper one agrees.",
        "dim",
    )
