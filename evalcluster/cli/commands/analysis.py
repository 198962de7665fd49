"""Follow-up questions, which cost nothing."""

from collections.abc import Callable
from typing import Any

from evalcluster.cli.parser import AddArgument, Commands, Invocation
from evalcluster.errors import SetupError
from evalcluster.results.base import Result


def declare(commands: Commands) -> None:
    def question(name: str, summary: str, answer: Callable[[Invocation], Result]) -> AddArgument:
        add = commands.add(name, summary, answer)
        add("-m", "--metric", action="append", help="such as P@5 (default: the study's first)")
        return add

    add = question("by-tag", "Show which kinds of query are harder, and who wins them.", _by_tag)
    add("tags", metavar="TAG", nargs="*", help="a column of the queries file (default: each)")

    add = question("by-attribute", "Show whether an attribute of systems matters.", _by_attribute)
    add("attributes", metavar="ATTRIBUTE", nargs="*", help="(default: each that varies)")
    add("--where", metavar="KEY=VALUE", action="append", default=[], help="only such systems")

    add = question("versus", "Set two systems head to head, query by query.", _versus)
    add("first", metavar="SYSTEM")
    add("second", metavar="OTHER")
    add("--queries", metavar="N", type=int, default=5, help="that differ most (default: 5)")
    add("--query", metavar="ID", action="append", help="lay out this query instead")
    add("--documents", metavar="N", type=int, default=10, help="of each ranking (default: 10)")

    add = question(
        "health", "Show what each system adds to the pool, and what rests on it.", _health
    )
    add("--family", metavar="ATTRIBUTE", help="also leave out together systems that share it")


def _common(call: Invocation) -> dict[str, Any]:
    metric, *more = call.args.metric or [None]
    if more:
        raise SetupError(f"{call.args.command} takes one --metric.")
    return {"metric": metric, "judge": call.judge, "seed": call.args.seed}


def _by_tag(call: Invocation) -> Result:
    return call.study.by_tag(call.args.tags, **_common(call))


def _by_attribute(call: Invocation) -> Result:
    where = {}
    for condition in call.args.where:
        key, equals, value = (part.strip() for part in condition.partition("="))
        if not (key and equals) or key in where:
            raise SetupError(f"--where takes KEY=VALUE, once for each key, not {condition}.")
        where[key] = value
    return call.study.by_attribute(call.args.attributes, where=where, **_common(call))


def _versus(call: Invocation) -> Result:
    a = call.args
    return call.study.versus(
        a.first, a.second, queries=a.query or a.queries, documents=a.documents, **_common(call)
    )


def _health(call: Invocation) -> Result:
    return call.study.health(family=call.args.family, **_common(call))
