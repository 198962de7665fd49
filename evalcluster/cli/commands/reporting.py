"""Showing a study to others."""

from evalcluster.api import Study
from evalcluster.cli.parser import Commands, Invocation
from evalcluster.results.base import Result


def declare(commands: Commands) -> None:
    add = commands.add("demo", "Build and judge a whole study, with no key.", _demo)
    add("folder", nargs="?", default="evalcluster-demo", help="where (default: %(default)s)")

    add = commands.add("report", "Write a page to decide from, with no call to a judge.", _report)
    add(
        "--output",
        "-o",
        metavar="FILE",
        help=".html, or the leaderboard alone as .md or .csv (default: evalcluster-report.html)",
    )
    add("--no-text", action="store_true", help="leave out queries, documents and reasoning")
    add("--drift", action="store_true", help="only the judges (default: evalcluster-drift.html)")

    add = commands.add("export", "Write the pool's judgments to a file.", _export)
    add("--output", "-o", metavar="FILE", required=True)
    add(
        "--format",
        choices=["trec", "beir", "ranx", "quepid", "parquet"],
        help="default: by the ending of FILE",
    )


def _demo(call: Invocation) -> Result:
    a = call.args
    return Study.demo(a.folder, ray=a.ray, workers=a.workers, seed=a.seed, progress=call.terminal)


def _report(call: Invocation) -> Result:
    a = call.args
    options = {"text": not a.no_text, "drift": a.drift}
    return call.study.report(a.output, judge=call.judge, seed=a.seed, **options)


def _export(call: Invocation) -> Result:
    return call.study.export(call.args.output, judge=call.judge, format=call.args.format)
