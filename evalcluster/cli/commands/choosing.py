"""Choosing among systems with few judgments."""

from typing import Any

from evalcluster.api.choosing import CONFIDENCE, TOLERANCE
from evalcluster.cli.parser import AddArgument, Commands, Invocation, pays
from evalcluster.results.base import Result
from evalcluster.workflows.gate.result import GateResult


def declare(commands: Commands) -> None:
    add = commands.add("select", "Find the best system with as few judgments as it can.", _select)
    add("--finish", action="store_true", help="then judge the contenders' results in full")
    _terms(add)

    add = commands.add("gate", "For CI: fail if NEW is worse than OLD, beyond a tie.", _gate)
    add("new", metavar="NEW")
    add("--against", metavar="OLD", required=True)
    summary = "print Markdown, for a pull request"
    add("--markdown", action="store_const", dest="form", const=_markdown, help=summary)
    _terms(add)


def _terms(add: AddArgument) -> None:
    for option, default, meaning in (
        ("--tolerance", TOLERANCE, "a difference in score too small to matter"),
        ("--confidence", CONFIDENCE, "of agreeing with the whole pool; 1 estimates nothing"),
    ):
        add(
            option, metavar="X", type=float, default=default, help=f"{meaning} (default: {default})"
        )
    add("--rounds", metavar="N", type=int, help="at most (default: 5 in batch mode, else no limit)")
    add("--guide", metavar="JUDGE", help="a cheap judge, whose grades help to choose pairs")
    pays(add)


def _options(call: Invocation) -> dict[str, Any]:
    keys = ("tolerance", "confidence", "rounds", "guide", "seed")
    return {**{key: getattr(call.args, key) for key in keys}, "judge": call.judge, **call.paying}


def _markdown(result: GateResult) -> str:
    from evalcluster.workflows.gate.result import gate_markdown

    return gate_markdown(result)


def _select(call: Invocation) -> Result:
    return call.study.select(finish=call.args.finish, **_options(call))


def _gate(call: Invocation) -> Result:
    return call.study.gate(call.args.new, call.args.against, **_options(call))
