"""Choosing among systems with few judgments."""

from evalcluster.cli.parser import Commands


def declare(commands: Commands) -> None:
    pass
