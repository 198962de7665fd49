"""The commands and their options."""

import argparse
from typing import Any, NoReturn

from evalcluster.errors import SetupError

_EXIT = (
    "Exit status: 0 done, 1 drift alarm, 2 bad input or set-up, 3 incomplete and safe to run again."
)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"evalcluster {version('evalcluster')}")
        parser.exit()


def _common() -> _Parser:
    parser = _Parser(add_help=False)
    add = parser.add_argument_group("common options").add_argument
    add("--study", metavar="FILE", help="the study file (default: evalcluster.toml)")
    add("--judge", metavar="NAME", action="append", help="one of its judges; run takes several")
    add("--ray", metavar="local|ADDRESS", help="judge on Ray: a private one, or a cluster")
    add("--workers", metavar="N", type=int, help="how many workers share each judge's delta")
    add(
        "--seed",
        metavar="N",
        type=int,
        default=0,
        help="for samples and the bootstrap (default: 0)",
    )
    add("--yes", "-y", action="store_true", help="spend without asking")
    add("--json", action="store_true", help="print one JSON object")
    return parser


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="evalcluster",
        description="Find the best retrieval system with pooled LLM judgments.",
        epilog=_EXIT,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    common = _common()

    def command(name: str, summary: str, group: Any = commands) -> Any:
        own = group.add_parser(
            name, help=summary, description=summary, epilog=_EXIT, parents=[common]
        )
        return own.add_argument

    add = command("demo", "Build and judge a whole study, with no key.")
    add("folder", nargs="?", default="evalcluster-demo", help="where (default: %(default)s)")

    add = command("init", "Write a study file for your own files.")
    add("folder", nargs="?", default=".", help="where the files are (default: here)")
    add("--queries", metavar="FILE")
    add("--corpus", metavar="FILE")
    add("--runs", metavar="FILE", nargs="+", action="extend", default=[], help="files or patterns")
    add("--provider", choices=["openai", "anthropic", "local"])
    add("--model", help="default: a current, cheap one")

    def retries(add: Any) -> None:
        add("--retry-failed", action="store_true", help="also pairs that failed in three runs")

    def pays(add: Any) -> None:
        retries(add)
        add("--no-wait", action="store_true", help="submit batches and leave; run again to collect")

    retries(command("plan", "Show the pool, delta, reuse, cost and time. Spends nothing."))
    pays(command("run", "Judge the delta, then print the leaderboard."))
    command("compare", "Print the leaderboard from the store alone.")

    add = command("drift", "Re-score a sample with the judge itself, or with others.")
    add("--against", metavar="JUDGE", action="append", help="another judge; may be repeated")
    add("--pairs", metavar="N", type=int, help="the size of the sample (default: 1000)")
    add("--new-baseline", action="store_true", help="compare later checks with this one")
    add("--history", action="store_true", help="only show the past checks")
    add("--prometheus", metavar="FILE", help="write the latest checks as Prometheus metrics")

    add = command("migrate", "Move the study to a new judge.")
    add("--to", metavar="JUDGE", required=True)
    add("--queries", metavar="N", type=int, help="to sample (default: a fifth, from 10 to 50)")
    add("--keep", metavar="SYSTEM", nargs="+", action="extend", help="then judge these in full")
    add("--finish", action="store_true", help="then judge in full those that may be best")
    pays(add)

    add = command("calibrate", "Correct the scores with a few queries' human labels.")
    add("--against", metavar="JUDGE", help="usually a labels judge")
    add("--queries", metavar="N", type=int, help="to sample (default: 20)")
    add("--sheet", metavar="FILE", help="write the sample as a .csv for people to grade")
    pays(add)

    add = command("score", "Compute metrics from plain files, with no study.")
    add("qrels", metavar="QRELS")
    add("runs", metavar="RUN", nargs="+")
    add("-m", "--metric", action="append", help="such as nDCG@10 (the default); the first decides")
    add("-q", "--per-query", action="store_true", help="also give each query's scores")

    add = command("export", "Write the pool's judgments to a file.")
    add("--output", "-o", metavar="FILE", required=True)
    add("--format", choices=["trec", "parquet"], help="default: by the ending of FILE")

    summary = "Look after the store: status, failures, verify, compact, forget."
    store = commands.add_parser("store", help=summary, description=summary)
    actions = store.add_subparsers(dest="action", metavar="ACTION", required=True)
    command("status", "Show each checkpoint's counts and spend.", actions)
    command("failures", "List the pairs that failed, and why.", actions)
    add = command("verify", "Read every file, and name the damaged ones.", actions)
    add("--set-aside", action="store_true", help="move them away, so that the store opens again")
    command("compact", "Merge small parts.", actions)
    add = command("forget", "Remove documents' text, reasoning and raw replies.", actions)
    add("documents", metavar="DOC_ID", nargs="+")
    add("--all-studies", action="store_true", help="also what other studies have under these ids")
    return parser
