"""A command line that is to be run on a cluster, and what must be sent along for it."""

import argparse
from dataclasses import dataclass

from evalcluster.errors import SetupError, suggest

COMMANDS = ("run", "select", "gate", "drift", "migrate")


def require_submittable(command: str) -> None:
    """Raises SetupError unless the command is one that can be submitted for a study."""
    if command not in COMMANDS:
        raise SetupError(f"submit cannot run {command}. {suggest(command, COMMANDS)}")


@dataclass(frozen=True)
class SubmittedCommand:
    """A command's words, with what the command line's own parser made of them."""

    words: list[str]
    args: argparse.Namespace

    @property
    def name(self) -> str:
        return self.words[0]

    @property
    def main_judges(self) -> list[str]:
        """The values of --judge. With none, the command uses the study's default judge."""
        return self.args.judge or []

    @property
    def other_judges(self) -> list[str]:
        """The judges that the command's other options name."""
        if self.name == "drift":
            return self.args.against or []
        if self.name == "migrate":
            return [self.args.to]
        if self.name in ("select", "gate") and self.args.guide:
            return [self.args.guide]
        return []
