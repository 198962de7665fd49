"""Follow-up questions, which cost nothing."""

from evalcluster.cli.parser import Commands


def declare(commands: Commands) -> None:
    pass
