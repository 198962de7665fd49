"""The parts that commands are declared with: the parser, shared options and `Invocation`."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from evalcluster.api import Campaign, Study
from evalcluster.arguments import JudgingOptions
from evalcluster.display.terminal import Terminal
from evalcluster.errors import SetupError
from evalcluster.results.base import Result

_EXIT_STATUSES = (
    "Exit status: 0 done, 1 gate failed or drift alarm, 2 bad input or set-up, 3 incomplete and "
    "safe to run again."
)

AddArgument = Callable[..., Any]  # a parser's `add_argument`


@dataclass(frozen=True)
class Invocation:
    """One command as it was typed, which is what a command's handler is given."""

    args: argparse.Namespace
    terminal: Terminal
    # On a cluster's head node, these are subclasses that read what `submit` staged.
    study_class: type[Study] = Study
    campaign_class: type[Campaign] = Campaign

    def open_study(self) -> Study:
        """Returns the study that `--study` names, or the one in the current folder."""
        return self.study_class(self.args.study or ".")

    @property
    def judge(self) -> str | None:
        """The value of `--judge`, for a command that takes at most one."""
        judges: list[str] = self.args.judge or []
        if len(judges) > 1:
            raise SetupError(f"{self.args.command} takes one --judge.")
        return judges[0] if judges else None

    @property
    def judging_options(self) -> JudgingOptions:
        """The keywords for a method of `Study` that may call a judge."""
        args = self.args
        options = JudgingOptions(
            ray=args.ray, workers=args.workers, yes=args.yes, progress=self.terminal
        )
        if "no_wait" in args:  # the command called `add_judging_options`
            options["retry_failed"] = args.retry_failed
            options["wait"] = not args.no_wait
        return options


Handler = Callable[[Invocation], Result]


class Parser(argparse.ArgumentParser):
    """A parser that takes no abbreviated options, and raises SetupError instead of exiting."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


class Commands:
    """The commands of a parser, or the actions of one command such as `store`."""

    def __init__(self, parser: argparse.ArgumentParser, dest: str = "command") -> None:
        self._subparsers = parser.add_subparsers(dest=dest, metavar=dest.upper(), required=True)
        self._common_options = _common_options()

    def add(self, name: str, summary: str, handler: Handler) -> AddArgument:
        """Declares a command with the common options, and returns its `add_argument`."""
        parser = self._subparsers.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=_EXIT_STATUSES,
            parents=[self._common_options],
        )
        # An option such as --markdown sets `formatter` to a function from the result to its text.
        parser.set_defaults(handler=handler, formatter=None)
        return parser.add_argument

    def add_group(self, name: str, summary: str) -> "Commands":
        """Declares a command whose next word is an action, and returns where to add those."""
        parser = self._subparsers.add_parser(name, help=summary, description=summary)
        return Commands(parser, "action")


def add_retry_failed(add: AddArgument) -> None:
    """Adds --retry-failed to a command."""
    add("--retry-failed", action="store_true", help="also pairs that failed in three runs")


def add_judging_options(add: AddArgument) -> None:
    """Adds the options of a command that stores judgments, online or in batches."""
    add_retry_failed(add)
    add("--no-wait", action="store_true", help="submit batches and leave; run again to collect")


def top_level_parser() -> Parser:
    """Returns the parser of `evalcluster`, with no commands yet."""
    parser = Parser(
        prog="evalcluster",
        description="Find the best retrieval system with pooled LLM judgments.",
        epilog=_EXIT_STATUSES,
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    return parser


class _ShowVersion(argparse.Action):
    """Looks the version up only when asked, since importing `importlib.metadata` is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"evalcluster {version('evalcluster')}")
        parser.exit()


def _common_options() -> Parser:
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
