"""Running on a cluster, and running many studies as one campaign."""

import argparse
from dataclasses import replace

from evalcluster.api.clusters import Campaign, Cluster
from evalcluster.cli.parser import AddArgument, Commands, Invocation, Parser, pays
from evalcluster.errors import SetupError
from evalcluster.results.base import Result


def declare(commands: Commands) -> None:
    add = commands.add(
        "campaign", "Run many studies under one budget, and validate their judges.", _campaign
    )
    add("file", metavar="FILE", nargs="?", default=".", help="default: campaign.toml")
    pays(add)

    add = commands.add("submit", "Run a command as a Ray job, or look after such jobs.", _submit)
    _own_options(add)
    add(
        "words",
        metavar="COMMAND",
        nargs=argparse.PARSER,
        help="run, select, gate, drift, migrate or campaign, with its options; "
        "or status [JOB], logs JOB, stop JOB",
    )


def _own_options(add: AddArgument) -> None:
    add("--address", metavar="URL", help="the head's dashboard, such as http://127.0.0.1:8265")
    add("--detach", action="store_true", help="print the job's id and leave")
    add("--python", metavar="PATH", default="python", help="the head's interpreter")


def _campaign(call: Invocation) -> Result:
    campaign = call.open_campaign(call.args.study or call.args.file)
    return campaign.run(judge=call.args.judge, seed=call.args.seed, **call.paying)


def _submit(call: Invocation) -> Result:
    from evalcluster.cli.commands import build_parser

    # Submit's own options may also follow the command.
    own = Parser(prog="evalcluster submit", add_help=False)
    _own_options(own.add_argument)
    own.add_argument("--study")
    own.add_argument("--ray")
    own.add_argument("--json", action="store_true")
    a, (command, *options) = own.parse_known_args(call.args.words, call.args)
    if a.ray or not a.address:
        raise SetupError("submit takes --address URL, the head's dashboard, and no --ray.")
    if command in ("status", "logs", "stop"):
        return _look_after(call, Cluster(a.address), command, options)

    given = {"workers": a.workers, "seed": a.seed or None}
    options = [
        *(f"--judge={name}" for name in a.judge or ()),
        *(f"--{name}={value}" for name, value in given.items() if value is not None),
        *["--yes"] * a.yes,
        *options,
    ]
    parsed = build_parser().parse_args([command, *options])
    progress = True if getattr(parsed, "form", None) else call.terminal  # True is standard error
    how = {"address": a.address, "detach": a.detach, "python": a.python, "progress": progress}
    if command == "campaign":
        return Campaign(a.study or parsed.file).submit(*options, **how)
    ended = call.study.submit(command, *options, **how)
    return replace(ended, incomplete=None) if ended.printed else ended  # that form stands alone


def _look_after(call: Invocation, cluster: Cluster, command: str, ids: list[str]) -> Result:
    if command == "status" and not ids:
        return cluster.jobs()
    if len(ids) != 1:
        raise SetupError(f"submit {command} takes one job's id. `submit status` lists them.")
    if command == "logs":
        return cluster.logs(ids[0], progress=call.terminal)
    return cluster.status(ids[0]) if command == "status" else cluster.stop(ids[0])
