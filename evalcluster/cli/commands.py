"""Every command's options, and the method of the API that it calls.

Each `_add_NAME` function declares one command. Its inner `handle` runs when that command is typed.
"""

import argparse
from operator import methodcaller

from evalcluster.api import Study
from evalcluster.arguments import CONFIDENCE, TOLERANCE
from evalcluster.cli.parser import (
    AddArgument,
    Commands,
    Invocation,
    add_judging_options,
    add_retry_failed,
    top_level_parser,
)
from evalcluster.cli.submit import add_submit_options, submit
from evalcluster.errors import SetupError
from evalcluster.results.base import Result


def build_parser() -> argparse.ArgumentParser:
    """Returns the parser of the whole command line. `--help` lists the commands in this order."""
    parser = top_level_parser()
    commands = Commands(parser)
    _add_init(commands)
    _add_plan(commands)
    _add_run(commands)
    _add_compare(commands)
    _add_score(commands)
    _add_select(commands)
    _add_gate(commands)
    _add_drift(commands)
    _add_migrate(commands)
    _add_calibrate(commands)
    _add_by_tag(commands)
    _add_by_attribute(commands)
    _add_versus(commands)
    _add_health(commands)
    _add_demo(commands)
    _add_report(commands)
    _add_export(commands)
    _add_campaign(commands)
    _add_submit(commands)
    _add_store(commands)
    return parser


def _add_init(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        args = call.args
        return Study.init(
            args.study or args.folder,
            queries=args.queries,
            corpus=args.corpus,
            runs=args.runs,
            provider=args.provider,
            model=args.model,
        )

    add = commands.add("init", "Write a study file for your own files.", handle)
    add("folder", nargs="?", default=".", help="where the files are (default: here)")
    add("--queries", metavar="FILE")
    add("--corpus", metavar="FILE")
    add("--runs", metavar="FILE", nargs="+", action="extend", default=[], help="files or patterns")
    add("--provider", choices=["openai", "anthropic", "local"])
    add("--model", help="default: a current, cheap one")


def _add_plan(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        return call.open_study().plan(judge=call.judge, retry_failed=call.args.retry_failed)

    add = commands.add(
        "plan", "Show the pool, delta, reuse, cost and time. Spends nothing.", handle
    )
    add_retry_failed(add)


def _add_run(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        args = call.args
        return call.open_study().run(judge=args.judge, seed=args.seed, **call.judging_options)

    add = commands.add("run", "Judge the delta, then print the leaderboard.", handle)
    add_judging_options(add)


def _add_compare(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        args = call.args
        return call.open_study().compare(metrics=args.metric, judge=call.judge, seed=args.seed)

    add = commands.add("compare", "Print the leaderboard from the store alone.", handle)
    add("-m", "--metric", action="append", help="in place of the study's; the first decides")


def _add_score(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        args = call.args
        metrics = args.metric or "nDCG@10"
        return Study.score(args.qrels, args.runs, metrics, seed=args.seed, per_query=args.per_query)

    add = commands.add("score", "Compute metrics from plain files, with no study.", handle)
    add("qrels", metavar="QRELS")
    add("runs", metavar="RUN", nargs="+")
    add("-m", "--metric", action="append", help="such as nDCG@10 (the default); the first decides")
    add("-q", "--per-query", action="store_true", help="also give each query's scores")


def _add_select(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        args = call.args
        return call.open_study().select(
            finish=args.finish,
            tolerance=args.tolerance,
            confidence=args.confidence,
            rounds=args.rounds,
            guide=args.guide,
            judge=call.judge,
            seed=args.seed,
            **call.judging_options,
        )

    add = commands.add("select", "Find the best system with as few judgments as it can.", handle)
    add("--finish", action="store_true", help="then judge the contenders' results in full")
    _add_decision_options(add)


def _add_gate(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        args = call.args
        return call.open_study().gate(
            args.new,
            args.against,
            tolerance=args.tolerance,
            confidence=args.confidence,
            rounds=args.rounds,
            guide=args.guide,
            judge=call.judge,
            seed=args.seed,
            **call.judging_options,
        )

    add = commands.add("gate", "For CI: fail if NEW is worse than OLD, beyond a tie.", handle)
    add("new", metavar="NEW")
    add("--against", metavar="OLD", required=True)
    add(
        "--markdown",
        action="store_const",
        dest="formatter",
        const=methodcaller("to_markdown"),
        help="print Markdown, for a pull request",
    )
    _add_decision_options(add)


def _add_decision_options(add: AddArgument) -> None:
    """Adds the options that `select` and `gate` share."""
    add(
        "--tolerance",
        metavar="X",
        type=float,
        default=TOLERANCE,
        help="a difference in score too small to matter (default: %(default)s)",
    )
    add(
        "--confidence",
        metavar="X",
        type=float,
        default=CONFIDENCE,
        help="of agreeing with the whole pool; 1 estimates nothing (default: %(default)s)",
    )
    add("--rounds", metavar="N", type=int, help="at most (default: 5 in batch mode, else no limit)")
    add("--guide", metavar="JUDGE", help="a cheap judge, whose grades help to choose pairs")
    add_judging_options(add)


def _add_drift(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        args = call.args
        study = call.open_study()
        judge = call.judge
        if args.history:
            return study.drift_history(prometheus=args.prometheus)
        if args.prometheus:  # written first too, so that a bad path fails before any spending
            study.drift_history(prometheus=args.prometheus)
        try:
            return study.drift(
                against=args.against,
                pairs=args.pairs,
                new_baseline=args.new_baseline,
                judge=judge,
                seed=args.seed,
                **call.judging_options,
            )
        finally:
            if args.prometheus:
                study.drift_history(prometheus=args.prometheus)

    add = commands.add("drift", "Re-score a sample with the judge itself, or with others.", handle)
    add("--against", metavar="JUDGE", action="append", help="another judge; may be repeated")
    add("--pairs", metavar="N", type=int, help="the size of the sample (default: 1000)")
    add("--new-baseline", action="store_true", help="compare later checks with this one")
    add("--history", action="store_true", help="only show the past checks")
    add("--prometheus", metavar="FILE", help="write the latest checks as Prometheus metrics")


def _add_migrate(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        args = call.args
        return call.open_study().migrate(
            args.to,
            queries=args.queries,
            keep=args.keep,
            finish=args.finish,
            judge=call.judge,
            seed=args.seed,
            **call.judging_options,
        )

    add = commands.add("migrate", "Move the study to a new judge.", handle)
    add("--to", metavar="JUDGE", required=True)
    add("--queries", metavar="N", type=int, help="to sample (default: a fifth, from 10 to 50)")
    add("--keep", metavar="SYSTEM", nargs="+", action="extend", help="then judge these in full")
    add("--finish", action="store_true", help="then judge in full those that may be best")
    add_judging_options(add)


def _add_calibrate(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        args = call.args
        return call.open_study().calibrate(
            args.against,
            queries=args.queries,
            sheet=args.sheet,
            judge=call.judge,
            seed=args.seed,
            **call.judging_options,
        )

    add = commands.add("calibrate", "Correct the scores with a few queries' human labels.", handle)
    add("--against", metavar="JUDGE", help="usually a labels judge")
    add("--queries", metavar="N", type=int, help="to sample (default: 20)")
    add("--sheet", metavar="FILE", help="write the sample as a .csv for people to grade")
    add_judging_options(add)


def _add_by_tag(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        return call.open_study().by_tag(
            call.args.tags, metric=_one_metric(call), judge=call.judge, seed=call.args.seed
        )

    add = commands.add("by-tag", "Show which kinds of query are harder, and who wins them.", handle)
    _add_one_metric(add)
    add("tags", metavar="TAG", nargs="*", help="a column of the queries file (default: each)")


def _add_by_attribute(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        where = _parse_conditions(call.args.where)
        return call.open_study().by_attribute(
            call.args.attributes,
            where=where,
            metric=_one_metric(call),
            judge=call.judge,
            seed=call.args.seed,
        )

    add = commands.add("by-attribute", "Show whether an attribute of systems matters.", handle)
    _add_one_metric(add)
    add("attributes", metavar="ATTRIBUTE", nargs="*", help="(default: each that varies)")
    add("--where", metavar="KEY=VALUE", action="append", default=[], help="only such systems")


def _parse_conditions(conditions: list[str]) -> dict[str, str]:
    """Returns the value that each `--where KEY=VALUE` asks for, by key."""
    values = {}
    for condition in conditions:
        key, equals, value = (part.strip() for part in condition.partition("="))
        if not (key and equals) or key in values:
            raise SetupError(f"--where takes KEY=VALUE, once for each key, not {condition}.")
        values[key] = value
    return values


def _add_versus(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        args = call.args
        return call.open_study().versus(
            args.first,
            args.second,
            queries=args.query or args.queries,
            documents=args.documents,
            metric=_one_metric(call),
            judge=call.judge,
            seed=args.seed,
        )

    add = commands.add("versus", "Set two systems head to head, query by query.", handle)
    _add_one_metric(add)
    add("first", metavar="SYSTEM")
    add("second", metavar="OTHER")
    add("--queries", metavar="N", type=int, default=5, help="that differ most (default: 5)")
    add("--query", metavar="ID", action="append", help="lay out this query instead")
    add("--documents", metavar="N", type=int, default=10, help="of each ranking (default: 10)")


def _add_health(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        return call.open_study().health(
            family=call.args.family, metric=_one_metric(call), judge=call.judge, seed=call.args.seed
        )

    add = commands.add(
        "health", "Show what each system adds to the pool, and what rests on it.", handle
    )
    _add_one_metric(add)
    add("--family", metavar="ATTRIBUTE", help="also leave out together systems that share it")


def _add_one_metric(add: AddArgument) -> None:
    """Adds --metric. It collects every value, so that a second one is refused and not ignored."""
    add("-m", "--metric", action="append", help="such as P@5 (default: the study's first)")


def _one_metric(call: Invocation) -> str | None:
    metrics: list[str] = call.args.metric or []
    if len(metrics) > 1:
        raise SetupError(f"{call.args.command} takes one --metric.")
    return metrics[0] if metrics else None


def _add_demo(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        args = call.args
        return Study.demo(
            args.folder, ray=args.ray, workers=args.workers, seed=args.seed, progress=call.terminal
        )

    add = commands.add("demo", "Build and judge a whole study, with no key.", handle)
    add("folder", nargs="?", default="evalcluster-demo", help="where (default: %(default)s)")


def _add_report(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        args = call.args
        return call.open_study().report(
            args.output, judge=call.judge, seed=args.seed, text=not args.no_text, drift=args.drift
        )

    add = commands.add("report", "Write a page to decide from, with no call to a judge.", handle)
    add(
        "--output",
        "-o",
        metavar="FILE",
        help=".html, or the leaderboard alone as .md or .csv (default: evalcluster-report.html)",
    )
    add("--no-text", action="store_true", help="leave out queries, documents and reasoning")
    add("--drift", action="store_true", help="only the judges (default: evalcluster-drift.html)")


def _add_export(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        return call.open_study().export(call.args.output, judge=call.judge, format=call.args.format)

    add = commands.add("export", "Write the pool's judgments to a file.", handle)
    add("--output", "-o", metavar="FILE", required=True)
    add(
        "--format",
        choices=["trec", "beir", "ranx", "quepid", "parquet"],
        help="default: by the ending of FILE",
    )


def _add_campaign(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        args = call.args
        campaign = call.campaign_class(args.study or args.file)
        return campaign.run(judge=args.judge, seed=args.seed, **call.judging_options)

    add = commands.add(
        "campaign", "Run many studies under one budget, and validate their judges.", handle
    )
    add("file", metavar="FILE", nargs="?", default=".", help="default: campaign.toml")
    add_judging_options(add)


def _add_submit(commands: Commands) -> None:
    def handle(call: Invocation) -> Result:
        return submit(call, build_parser())

    add = commands.add("submit", "Run a command as a Ray job, or look after such jobs.", handle)
    add_submit_options(add)
    add(
        "words",
        metavar="COMMAND",
        nargs=argparse.PARSER,
        help="run, select, gate, drift, migrate or campaign, with its options; "
        "or status [JOB], logs JOB, stop JOB",
    )


def _add_store(commands: Commands) -> None:
    def status(call: Invocation) -> Result:
        return call.open_study().store.status()

    def failures(call: Invocation) -> Result:
        return call.open_study().store.failures(judge=call.judge)

    def verify(call: Invocation) -> Result:
        return call.open_study().store.verify(set_aside=call.args.set_aside)

    def compact(call: Invocation) -> Result:
        return call.open_study().store.compact()

    def forget(call: Invocation) -> Result:
        args = call.args
        return call.open_study().store.forget(args.documents, all_studies=args.all_studies)

    actions = commands.add_group(
        "store", "Look after the store: status, failures, verify, compact, forget."
    )
    actions.add("status", "Show each checkpoint's counts and spend.", status)
    actions.add("failures", "List the pairs that failed, and why.", failures)
    add = actions.add("verify", "Read every file, and name the damaged ones.", verify)
    add("--set-aside", action="store_true", help="move them away, so that the store opens again")
    actions.add("compact", "Merge small parts.", compact)
    add = actions.add("forget", "Remove documents' text, reasoning and raw replies.", forget)
    add("documents", metavar="DOC_ID", nargs="+")
    add("--all-studies", action="store_true", help="also what other studies have under these ids")
