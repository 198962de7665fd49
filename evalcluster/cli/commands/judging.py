"""Judging a pool, and reading the result."""

from evalcluster.api import Study
from evalcluster.cli.parser import Commands, Invocation, pays, retries
from evalcluster.results.base import Result


def declare(commands: Commands) -> None:
    retries(
        commands.add("plan", "Show the pool, delta, reuse, cost and time. Spends nothing.", _plan)
    )
    pays(commands.add("run", "Judge the delta, then print the leaderboard.", _run))
    add = commands.add("compare", "Print the leaderboard from the store alone.", _compare)
    add("-m", "--metric", action="append", help="in place of the study's; the first decides")

    add = commands.add("score", "Compute metrics from plain files, with no study.", _score)
    add("qrels", metavar="QRELS")
    add("runs", metavar="RUN", nargs="+")
    add("-m", "--metric", action="append", help="such as nDCG@10 (the default); the first decides")
    add("-q", "--per-query", action="store_true", help="also give each query's scores")


def _plan(call: Invocation) -> Result:
    return call.study.plan(judge=call.judge, retry_failed=call.args.retry_failed)


def _run(call: Invocation) -> Result:
    return call.study.run(judge=call.args.judge, seed=call.args.seed, **call.paying)


def _compare(call: Invocation) -> Result:
    return call.study.compare(metrics=call.args.metric, judge=call.judge, seed=call.args.seed)


def _score(call: Invocation) -> Result:
    a = call.args
    return Study.score(a.qrels, a.runs, a.metric or "nDCG@10", seed=a.seed, per_query=a.per_query)
