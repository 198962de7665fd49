"""The other commands on a small and a large study: as a process, and as a call from Python.

Usage: python -m benchmarks.commands [small] [large]
"""

import sys
import time
from operator import attrgetter

from benchmarks.common import OURS, measured, parts_asked, scratch, table
from benchmarks.production import fill_store, write_study
from evalcluster import Study
from tests.simulator.instant import instant_server
from tests.support.studies import MODELS, judge_on

PAYING = {"yes": True, "progress": False}
# The command, and its Python form. What pays gets another sample the second time.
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
    """5 systems and 50 queries."""
    return write_study(root, size=(5, 50, 5_000), candidates=200, judges=judges(server))


def large(root, server):
    return write_study(root, judges=judges(server))


def times(file):
    fill_store(file)
    measured([*OURS, "run"], cwd=file.parent)
    for command, (verb, options) in COMMANDS.items():
        seconds = measured([*OURS, *command.split()], (0, 1, 3), cwd=file.parent).seconds
        given = {k: file.parent / v if k == "output" else v for k, v in options.items()}
        began = time.perf_counter()
        attrgetter(verb)(Study(file))(**given)
        yield f"{seconds:.1f} s", f"{time.perf_counter() - began:.1f} s"


if __name__ == "__main__":
    header, rows = ["Command"], [[command] for command in COMMANDS]
    for size in parts_asked([small, large], sys.argv[1:]):
        header += [size.__name__, "in Python"]
        with scratch() as root, instant_server(MODELS["openai"]) as server:
            for row, own in zip(rows, times(size(root, server)), strict=True):
                row += own
    table(header, rows)
