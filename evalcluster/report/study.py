"""Plans, leaderboards and written files in a terminal."""

from collections.abc import Sequence

from evalcluster.errors import counted, examples
from evalcluster.report import wording
from evalcluster.report.body import body
from evalcluster.report.terminal import Terminal
from evalcluster.report.text import dollars, duration
from evalcluster.results import (
    Coverage,
    Estimate,
    Export,
    Failure,
    Leaderboard,
    NewStudy,
    Plan,
    Report,
    Result,
    Run,
)
from evalcluster.results.study import PriceOption


@body.register
def show_estimate(estimate: Estimate, out: Terminal) -> None:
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


@body.register
def show_leaderboard(board: Leaderboard, out: Terminal) -> None:
    out.table(*wording.table(board, dash="-"), left=2)
    out.say(_verdict(board), "bold")
    if board.recommended and len(board.best) > 1:
        out.say(f"Recommended among them, by the study's prefer: {board.recommended}.", "bold")
    out.say(f"Over {counted(board.queries, 'query', 'queries')}. {wording.legend(board)}", "dim")
    by_query = [
        [system.name, query, *(f"{scores[metric][query]:.4f}" for metric in board.metrics)]
        for system in board.systems
        if (scores := system.per_query)
        for query in scores[board.metrics[0]]
    ]
    if by_query:
        out.table(["System", "Query", *board.metrics], by_query, left=2)


def _verdict(board: Leaderboard) -> str:
    leader, *tied = board.best
    if not board.settled:
        return f"Undecided on {board.metrics[0]}: any of {examples(board.best, 8)} could be best."
    if tied:
        return f"Best on {board.metrics[0]}: {leader}, tied with {examples(tied, 8)}."
    return f"Best on {board.metrics[0]}: {leader}."


@body.register
def _run(result: Run, out: Terminal) -> None:
    for own in (result, *result.others):
        pool = own.pool
        out.say(
            f"\n{own.judge}: {pool.judged:,} judged, {pool.reused:,} reused, "
            f"{pool.failed:,} failed, {pool.pending:,} pending."
        )
        show_leaderboard(own, out)
        if own is not result:
            show_remarks(own, out)


@body.register
def _export(result: Export, out: Terminal) -> None:
    out.say(f"Wrote {counted(result.rows, 'judgment')} to {result.output}.")


@body.register
def _report(result: Report, out: Terminal) -> None:
    out.say(f"Wrote {result.output} ({result.bytes / 1000:,.0f} kB).")
    out.notes([said for said in result.concerns if said != f"Incomplete: {result.incomplete}"])


@body.register
def _new_study(result: NewStudy, out: Terminal) -> None:
    out.say(f"Wrote {result.study}. Next: `evalcluster plan`, which spends nothing.")


def show_remarks(result: Result, out: Terminal) -> None:
    out.notes(result.notes)
    if isinstance(result, Coverage) and result.failures:
        show_failures(out, result.failures, result.pool.failed)
    if result.incomplete:
        out.say(f"Incomplete: {result.incomplete}", "bold red")


def show_failures(out: Terminal, failures: Sequence[Failure], count: int) -> None:
    out.say(f"{counted(count, 'pair')} failed{':' if count else '.'}", "red" if count else "")
    if count:
        rows = [[f.query_id, f.doc_id, str(f.runs), f.kind, f.message or ""] for f in failures]
        out.table(["Query", "Document", "Runs", "Failure", "Why"], rows, left=5)
    if count > len(failures):
        out.say(f"... and {count - len(failures):,} more.")
