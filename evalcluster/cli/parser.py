"""How a command is declared, and the options that all have."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from evalcluster.api import Study
from evalcluster.api.clusters import Campaign
from evalcluster.api.options import JudgingOptions
from evalcluster.errors import SetupError
from evalcluster.results.base import Result

if TYPE_CHECKING:
    from evalcluster.display.terminal import Terminal

_EXIT = (
    "Exit status: 0 done, 1 gate failed or drift alarm, 2 bad input or set-up, 3 incomplete and "
    "safe to run again."
)

AddArgument = Callable[..., Any]


@dataclass(frozen=True)
class Invocation:
    """One command, as it was typed."""

    args: argparse.Namespace
    terminal: "Terminal"
    # On a cluster, they come out of what was staged.
    open_study: type[Study] = Study
    open_campaign: type[Campaign] = Campaign

    @property
    def study(self) -> Study:
        return self.open_study(self.args.study or ".")

    @property
    def judge(self) -> str | None:
        judges: list[str | None] = self.args.judge or [None]
        if len(judges) > 1:
            raise SetupError(f"{self.args.command} takes one --judge.")
        return judges[0]

    @property
    def paying(self) -> JudgingOptions:
        a = self.args
        given = JudgingOptions(ray=a.ray, workers=a.workers, yes=a.yes, progress=self.terminal)
        if "no_wait" in a:
            given |= JudgingOptions(retry_failed=a.retry_failed, wait=not a.no_wait)
        return given


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"evalcluster {version('evalcluster')}")
        parser.exit()


def _common() -> Parser:
    parser = Parser(add_help=False)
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


class Commands:
    """A parser's commands, or one command's actions."""

    def __init__(self, parser: argparse.ArgumentParser, word: str = "command") -> None:
        self._group = parser.add_subparsers(dest=word, metavar=word.upper(), required=True)
        self._common = _common()

    def add(self, name: str, summary: str, answer: Callable[[Invocation], Result]) -> AddArgument:
        own = self._group.add_parser(
            name, help=summary, description=summary, epilog=_EXIT, parents=[self._common]
        )
        own.set_defaults(answer=answer)
        return own.add_argument

    def with_actions(self, name: str, summary: str) -> "Commands":
        return Commands(self._group.add_parser(name, help=summary, description=summary), "action")


def retries(add: AddArgument) -> None:
    add("--retry-failed", action="store_true", help="also pairs that failed in three runs")


def pays(add: AddArgument) -> None:
    retries(add)
    add("--no-wait", action="store_true", help="submit batches and leave; run again to collect")


def top_parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="evalcluster",
        description="Find the best retrieval system with pooled LLM judgments.",
        epilog=_EXIT,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    return parser
