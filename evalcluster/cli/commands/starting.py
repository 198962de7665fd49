"""From users' files to a study."""

from evalcluster.api import Study
from evalcluster.cli.parser import Commands, Invocation
from evalcluster.results.base import Result


def declare(commands: Commands) -> None:
    add = commands.add("init", "Write a study file for your own files.", _init)
    add("folder", nargs="?", default=".", help="where the files are (default: here)")
    add("--queries", metavar="FILE")
    add("--corpus", metavar="FILE")
    add("--runs", metavar="FILE", nargs="+", action="extend", default=[], help="files or patterns")
    add("--provider", choices=["openai", "anthropic", "local"])
    add("--model", help="default: a current, cheap one")


def _init(call: Invocation) -> Result:
    a = call.args
    options = {key: getattr(a, key) for key in ("queries", "corpus", "runs", "provider", "model")}
    return Study.init(a.study or a.folder, **options)
