"""Any result, in a terminal."""

from evalcluster import results
from evalcluster.errors import counted
from evalcluster.report import analysis, choosing, clusters, judges, store, study  # noqa: F401
from evalcluster.report.body import body
from evalcluster.report.terminal import Terminal
from evalcluster.report.text import dollars
from evalcluster.results.reporting import Report


def show(out: Terminal, result: results.Result) -> None:
    body(result, out)
    if isinstance(result, results.Run | results.Spent) and result.calls:
        out.say(f"Spent {dollars(result.cost_usd)} on {counted(result.calls, 'call')}.")
    _remarks(out, result)
    if isinstance(result, results.Demo):
        out.say(f"\nThe study is {result.study}. Add a run beside the others and run it again.")
        if result.report:
            out.say(f"Open its report in a browser: {result.report}", "bold")


@body.register
def _body(result: results.Result, out: Terminal) -> None:
    match result:
        case results.Run():
            for own in (result, *result.others):
                pool = own.pool
                out.say(
                    f"\n{own.judge}: {pool.judged:,} judged, {pool.reused:,} reused, "
                    f"{pool.failed:,} failed, {pool.pending:,} pending."
                )
                study.show_leaderboard(out, own)
                if own is not result:
                    _remarks(out, own)
        case results.Plan():
            study.show_estimate(out, result)
        case results.Leaderboard():
            study.show_leaderboard(out, result)
        case results.Drift():
            for check in result.checks:
                judges.show_check(out, result.judge, check)
        case results.History():
            judges.show_history(out, result)
        case results.Migration():
            judges.show_migration(out, result)
        case results.Correction():
            judges.show_correction(out, result)
        case results.StoreStatus():
            store.show_status(out, result)
        case results.FailureList():
            store.show_failure_list(out, result)
        case results.Verification():
            store.show_verification(out, result)
        case results.Compaction():
            out.say(f"Merged {counted(result.merged, 'part')} into {result.written:,}.")
        case results.Forgetting():
            documents = counted(result.documents, "document")
            out.say(f"Removed the text of {documents} from {counted(result.rows, 'row')}.")
        case results.Export():
            out.say(f"Wrote {counted(result.rows, 'judgment')} to {result.output}.")
        case Report():
            out.say(f"Wrote {result.output} ({result.bytes / 1000:,.0f} kB).")
            out.notes([said for said in result.concerns if not said.startswith("Incomplete")])
        case results.Sheet():
            out.say(
                f"Wrote {result.pairs:,} pairs of {len(result.sample)} queries to {result.output}."
            )
        case results.NewStudy():
            out.say(f"Wrote {result.study}. Next: `evalcluster plan`, which spends nothing.")


def _remarks(out: Terminal, result: results.Result) -> None:
    out.notes(result.notes)
    if isinstance(result, results.Coverage) and result.failures:
        study.show_failures(out, result.failures, result.pool.failed)
    if result.incomplete:
        out.say(f"Incomplete: {result.incomplete}", "bold red")
