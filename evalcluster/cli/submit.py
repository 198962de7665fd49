"""The `submit` command, whose arguments hold another command line."""

import argparse
from dataclasses import replace

from evalcluster.api import Campaign, Cluster
from evalcluster.cli.parser import AddArgument, Invocation, Parser
from evalcluster.errors import SetupError
from evalcluster.results.base import Result


def add_submit_options(add: AddArgument) -> None:
    """Adds the options that belong to `submit` itself, and are not sent to the cluster."""
    add("--address", metavar="URL", help="the head's dashboard, such as http://127.0.0.1:8265")
    add("--detach", action="store_true", help="print the job's id and leave")
    add("--python", metavar="PATH", default="python", help="the head's interpreter")


def submit(call: Invocation, command_parser: argparse.ArgumentParser) -> Result:
    """Submits the command that follows `submit`, or shows or stops jobs."""
    args, (command, *options) = _take_submit_options(call.args)
    if args.ray or not args.address:
        raise SetupError("submit takes --address URL, the head's dashboard, and no --ray.")
    if command in ("status", "logs", "stop"):
        return _manage_jobs(call, Cluster(args.address), command, options)

    options = [*_options_before_command(args), *options]
    submitted = command_parser.parse_args([command, *options])
    # With --markdown, standard output holds nothing else, so the log goes to standard error.
    progress = True if submitted.formatter else call.terminal
    if command == "campaign":
        return Campaign(args.study or submitted.file).submit(
            *options,
            address=args.address,
            detach=args.detach,
            python=args.python,
            progress=progress,
        )
    submission = call.open_study().submit(
        command,
        *options,
        address=args.address,
        detach=args.detach,
        python=args.python,
        progress=progress,
    )
    if submission.printed:  # the Markdown already says why it is incomplete
        return replace(submission, incomplete=None)
    return submission


def _take_submit_options(args: argparse.Namespace) -> tuple[argparse.Namespace, list[str]]:
    """Moves submit's own options that follow the command into `args`, and returns the rest."""
    parser = Parser(prog="evalcluster submit", add_help=False)
    add_submit_options(parser.add_argument)
    parser.add_argument("--study")
    parser.add_argument("--ray")
    parser.add_argument("--json", action="store_true")
    return parser.parse_known_args(args.words, args)


def _options_before_command(args: argparse.Namespace) -> list[str]:
    """Returns the common options that were typed before the command, to be sent on with it."""
    options = [f"--judge={name}" for name in args.judge or ()]
    if args.workers is not None:
        options.append(f"--workers={args.workers}")
    if args.seed:
        options.append(f"--seed={args.seed}")
    if args.yes:
        options.append("--yes")
    return options


def _manage_jobs(call: Invocation, cluster: Cluster, action: str, job_ids: list[str]) -> Result:
    if action == "status" and not job_ids:
        return cluster.jobs()
    if len(job_ids) != 1:
        raise SetupError(f"submit {action} takes one job's id. `submit status` lists them.")
    if action == "status":
        return cluster.status(job_ids[0])
    if action == "logs":
        return cluster.logs(job_ids[0], progress=call.terminal)
    return cluster.stop(job_ids[0])
