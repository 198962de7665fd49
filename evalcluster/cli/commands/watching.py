"""Watching judges, and moving between them."""

from evalcluster.cli.parser import Commands, Invocation, pays
from evalcluster.results.base import Result


def declare(commands: Commands) -> None:
    add = commands.add("drift", "Re-score a sample with the judge itself, or with others.", _drift)
    add("--against", metavar="JUDGE", action="append", help="another judge; may be repeated")
    add("--pairs", metavar="N", type=int, help="the size of the sample (default: 1000)")
    add("--new-baseline", action="store_true", help="compare later checks with this one")
    add("--history", action="store_true", help="only show the past checks")
    add("--prometheus", metavar="FILE", help="write the latest checks as Prometheus metrics")

    add = commands.add("migrate", "Move the study to a new judge.", _migrate)
    add("--to", metavar="JUDGE", required=True)
    add("--queries", metavar="N", type=int, help="to sample (default: a fifth, from 10 to 50)")
    add("--keep", metavar="SYSTEM", nargs="+", action="extend", help="then judge these in full")
    add("--finish", action="store_true", help="then judge in full those that may be best")
    pays(add)

    add = commands.add(
        "calibrate", "Correct the scores with a few queries' human labels.", _calibrate
    )
    add("--against", metavar="JUDGE", help="usually a labels judge")
    add("--queries", metavar="N", type=int, help="to sample (default: 20)")
    add("--sheet", metavar="FILE", help="write the sample as a .csv for people to grade")
    pays(add)


def _drift(call: Invocation) -> Result:
    a, study, judge = call.args, call.study, call.judge
    if a.history or a.prometheus:
        history = study.drift_history(prometheus=a.prometheus)  # a bad path shows unspent
        if a.history:
            return history
    options = {"against": a.against, "pairs": a.pairs, "new_baseline": a.new_baseline}
    try:
        return study.drift(judge=judge, seed=a.seed, **options, **call.paying)
    finally:
        if a.prometheus:
            study.drift_history(prometheus=a.prometheus)


def _migrate(call: Invocation) -> Result:
    a = call.args
    options = {"queries": a.queries, "keep": a.keep, "finish": a.finish}
    return call.study.migrate(a.to, judge=call.judge, seed=a.seed, **options, **call.paying)


def _calibrate(call: Invocation) -> Result:
    a = call.args
    options = {"queries": a.queries, "sheet": a.sheet}
    return call.study.calibrate(a.against, judge=call.judge, seed=a.seed, **options, **call.paying)
