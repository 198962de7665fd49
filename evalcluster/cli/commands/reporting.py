"""Showing a study to others."""

from evalcluster.api import Study
from evalcluster.cli.parser import Call, Commands
from evalcluster.results import Result


def declare(commands: Commands) -> None:
    add = commands.add("demo", "Build and judge a whole study, with no key.", _demo)
    add("folder", nargs="?", default="evalcluster-demo", help="where (default: %(default)s)")


def _demo(call: Call) -> Result:
    a = call.args
    return Study.demo(a.folder, ray=a.ray, workers=a.workers, seed=a.seed, progress=call.terminal)
