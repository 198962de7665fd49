"""Any result, in a terminal."""

from evalcluster import results
from evalcluster.errors import counted
from evalcluster.report import analysis, choosing, clusters, judges, store, study  # noqa: F401
from evalcluster.report.body import body
from evalcluster.report.terminal import Terminal
from evalcluster.report.text import dollars


def show(out: Terminal, result: results.Result) -> None:
    body(result, out)
    if isinstance(result, results.Run | results.Spent) and result.calls:
        out.say(f"Spent {dollars(result.cost_usd)} on {counted(result.calls, 'call')}.")
    study.show_remarks(result, out)
    if isinstance(result, results.Demo):
        out.say(f"\nThe study is {result.study}. Add a run beside the others and run it again.")
        if result.report:
            out.say(f"Open its report in a browser: {result.report}", "bold")
