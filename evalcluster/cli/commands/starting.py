"""From users' files to a study, and back to files."""

from evalcluster.api import Study
from evalcluster.cli.parser import Call, Commands
from evalcluster.results import Result


def declare(commands: Commands) -> None:
    add = commands.add("init", "Write a study file for your own files.", _init)
    add("folder", nargs="?", default=".", help="where the files are (default: here)")
    add("--queries", metavar="FILE")
    add("--corpus", metavar="FILE")
    add("--runs", metavar="FILE", nargs="+", action="extend", default=[], help="files or patterns")
    add("--provider", choices=["openai", "anthropic", "local"])
    add("--model", help="default: a current, cheap one")

    add = commands.add("export", "Write the pool's judgments to a file.", _export)
    add("--output", "-o", metavar="FILE", required=True)
    add(
        "--format",
        choices=["trec", "beir", "ranx", "quepid", "parquet"],
        help="default: by the ending of FILE",
    )


def _init(call: Call) -> Result:
    a = call.args
    options = {key: getattr(a, key) for key in ("queries", "corpus", "runs", "provider", "model")}
    return Study.init(a.study or a.folder, **options)


def _export(call: Call) -> Result:
    return call.study.export(call.args.output, judge=call.judge, format=call.args.format)
