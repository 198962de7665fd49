"""The other commands on a small and a large study: as a process, and as a call from Python.

Usage: python -m benchmarks.commands [small] [large]
"""

import sys
import time
from operator import attrgetter

from benchmarks.common import OURS, measured, parts_asked, scratch, table
from benchmarks.production import Size, fill_store, write_study
from evalcluster import Study
from tests.simulator.instant import instant_server
from tests.support.studies import MODELS, judge_on

PAYING = {"yes": True, "progress": False}
# Each command line, with the method and arguments that do the same in Python. The Python call runs
# second, so a command that pays for a sample draws another one there.
COMMANDS = {
    "compare": ("compare", {}),
    "plan": ("plan", {}),
    "select": ("select", PAYING),
    "gate s0 --against s1": ("gate", {"new": "s0", "against": "s1", **PAYING}),
    "by-tag": ("by_tag", {}),
    "by-attribute": ("by_attribute", {}),
    "versus s0 s1": ("versus", {"first": "s0", "second": "s1"}),
    "health": ("health", {}),
    "report": ("report", {"output": "report.html"}),
    "export -o out.qrels": ("export", {"output": "out.qrels"}),
    "drift --yes": ("drift", PAYING),
    "calibrate --against labels": ("calibrate", {"against": "labels", **PAYING}),
    "migrate --to brief --queries 5 --yes": (
        "migrate",
        {"to": "brief", "queries": 5, "seed": 1, **PAYING},
    ),
    "store status": ("store.status", {}),
    "store verify": ("store.verify", {}),
}


def judges(server):
    labels = {"provider": "labels", "path": "qrels"}
    return {"gpt": judge_on(server), "brief": judge_on(server, reasoning=False), "labels": labels}


def small(root, server):
    size = Size(systems=5, queries=50, documents=5_000)
    return write_study(root, size, candidates=200, judges=judges(server))


def large(root, server):
    return write_study(root, judges=judges(server))


def time_commands(file):
    """Yields each command's time as a process and from Python, on a study with a full store."""
    fill_store(file)
    measured([*OURS, "run"], cwd=file.parent)
    for command, (method, options) in COMMANDS.items():
        process = measured([*OURS, *command.split()], statuses=(0, 1, 3), cwd=file.parent)
        arguments = dict(options)
        if "output" in arguments:
            arguments["output"] = file.parent / arguments["output"]
        began = time.perf_counter()
        attrgetter(method)(Study(file))(**arguments)
        yield f"{process.seconds:.1f} s", f"{time.perf_counter() - began:.1f} s"


if __name__ == "__main__":
    header = ["Command"]
    rows = [[command] for command in COMMANDS]
    for size in parts_asked([small, large], sys.argv[1:]):
        header += [size.__name__, "in Python"]
        with scratch() as root, instant_server(MODELS["openai"]) as server:
            for row, cells in zip(rows, time_commands(size(root, server)), strict=True):
                row += cells
    table(header, rows)
