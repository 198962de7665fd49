"""The commands, by task."""

import argparse

from evalcluster.cli.commands import (
    analysis,
    choosing,
    clusters,
    judging,
    reporting,
    starting,
    store,
    watching,
)
from evalcluster.cli.parser import Commands, top_parser


def build_parser() -> argparse.ArgumentParser:
    parser = top_parser()
    commands = Commands(parser)
    for task in (starting, judging, choosing, watching, analysis, reporting, clusters, store):
        task.declare(commands)
    return parser
