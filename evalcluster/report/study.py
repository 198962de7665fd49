"""Plans and leaderboards in a terminal."""

from collections.abc import Sequence

from evalcluster.errors import counted, examples
from evalcluster.report.terminal import Terminal
from evalcluster.report.text import dollars, duration
from evalcluster.results import CorrectedSystem, Estimate, Failure, Leaderboard, Plan, SystemResult
from evalcluster.results.study import PriceOption


def show_estimate(out: Terminal, estimate: Estimate) -> None:
    if isinstance(estimate, Plan):
        _pool(out, estimate)
    if estimate.calls:
        head = "Estimate, if nothing could be left out" if estimate.is_ceiling else "Estimate"
        out.say(f"{head}: {what_it_takes(estimate)} ({estimate.time_basis}).", "bold")
    if isinstance(estimate, Plan):
        _alternatives(out, estimate)
    out.notes(estimate.notes)


def what_it_takes(estimate: Estimate) -> str:
    calls = f"{counted(estimate.calls, 'call')} to {estimate.judge}"
    return (
        f"{dollars(estimate.estimate_usd)} for {calls}, about {duration(estimate.estimate_seconds)}"
    )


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


def show_leaderboard(out: Terminal, board: Leaderboard) -> None:
    rows = [
        [
            str(system.group),
            system.name,
            *(score_cell(system, metric) for metric in board.metrics),
            "-".join(map(str, dict.fromkeys(system.rank_interval))),
        ]
        for system in board.systems
    ]
    out.table(["Group", "System", *board.metrics, "Rank"], rows, left=2)
    out.say(_verdict(board), "bold")
    if board.recommended and len(board.best) > 1:
        out.say(f"Recommended among them, by the study's prefer: {board.recommended}.", "bold")
    legend = (
        f"Over {counted(board.queries, 'query', 'queries')}. Brackets and ranks are 95% "
        "intervals, and a group is tied with its leader."
    )
    if any(system.ranges for system in board.systems):
        legend += " 'a to b' is the range that missing grades allow."
    out.say(" ".join([legend, *board.definitions]), "dim")
    by_query = [
        [system.name, query, *(f"{scores[metric][query]:.4f}" for metric in board.metrics)]
        for system in board.systems
        if (scores := system.per_query)
        for query in scores[board.metrics[0]]
    ]
    if by_query:
        out.table(["System", "Query", *board.metrics], by_query, left=2)


def score_cell(system: SystemResult | CorrectedSystem, metric: str) -> str:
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


def show_failures(out: Terminal, failures: Sequence[Failure], count: int) -> None:
    out.say(f"{counted(count, 'pair')} failed{':' if count else '.'}", "red" if count else "")
    if count:
        rows = [[f.query_id, f.doc_id, str(f.runs), f.kind, f.message or ""] for f in failures]
        out.table(["Query", "Document", "Runs", "Failure", "Why"], rows, left=5)
    if count > len(failures):
        out.say(f"... and {count - len(failures):,} more.")
