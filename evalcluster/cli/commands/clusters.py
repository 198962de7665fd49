"""Running on a cluster."""

from evalcluster.cli.parser import Commands


def declare(commands: Commands) -> None:
    pass
