"""Whole processes at production scale, each beside a peer that does the same work in the same run.

Usage: python -m benchmarks.speed [scoring] [storing] [judging]
"""

import json
import shutil
import sys
from pathlib import Path

from benchmarks.common import (
    OURS,
    PEERS,
    best_of,
    measured,
    parts_asked,
    run_peer,
    s3_server,
    scratch,
    study_of,
    table,
    verdict,
)
from benchmarks.production import SCORE, fill_store, write_runs, write_study
from tests.simulator.instant import instant_server
from tests.support.studies import MODELS, judge_on

SCRIPTS = Path(__file__).parent / "peers"
PYTREC_EVAL = [PEERS / "pytrec_eval/bin/python", SCRIPTS / "with_pytrec_eval.py"]
CALLS = 30_000


def row(work, ours, name="", theirs=None, of="seconds", ratio=None, seconds=None):
    """The target is a `ratio` to reach, or `seconds` to stay under."""
    own = getattr(ours, of)
    cells, target = ["", ""], ["", ""]
    if theirs:
        cells = [f"{getattr(theirs, of):.2f} s", f"{getattr(theirs, of) / own:.1f}x"]
    if ratio:
        target = [f"{ratio}x", verdict(getattr(theirs, of) / own >= ratio)]
    elif seconds:
        target = [f"{seconds} s", verdict(own < seconds)]
    return [work, name, f"{own:.2f} s", f"{ours.gigabytes:.2f} GB", *cells, *target]


def scoring(root):
    def beside(work, files, **peers):
        ours = best_of(3, [*OURS, *SCORE, *files])
        found = {s["name"]: s["scores"]["nDCG@10"] for s in json.loads(ours.printed)["systems"]}
        for name, (times, command, target) in peers.items():
            theirs = best_of(times, [*command, *files])
            for system, score in map(str.split, theirs.printed.splitlines()):
                assert abs(found[system] - float(score)) < 1e-3  # ranx breaks ties its own way
            yield row(work, ours, name, theirs, **target)

    small, ranx = (
        write_runs(root / "small", (1, 50, 300_000), 200),
        [PEERS / "ranx/bin/python", SCRIPTS / "with_ranx.py"],
    )
    yield row("--help", best_of(5, [*OURS, "--help"]), seconds=0.3)
    yield from beside("score, one small run", small, pytrec_eval=(3, PYTREC_EVAL, {"seconds": 0.8}))
    measured([*ranx, *small])  # it compiles once, and keeps that
    large = write_runs(root / "large")
    yield from beside(
        "score", large, pytrec_eval=(3, PYTREC_EVAL, {"ratio": 2}), ranx=(2, ranx, {"ratio": 20})
    )


def storing(root):
    with s3_server() as s3:
        file = write_study(root, store=s3.new_store())
        fill_store(file)
        measured([*OURS, "run"], cwd=root)  # as the job that bought them ends
        theirs = best_of(2, [*PYTREC_EVAL, root / "qrels", *root.glob("runs/*")])
        yield row(
            "compare, from S3",
            best_of(3, [*OURS, "compare"], cwd=root),
            "pytrec_eval",
            theirs,
            ratio=1.5,
        )
        shutil.copy(root / "spare.run", root / "runs")
        yield row("plan with a new system, on S3", best_of(3, [*OURS, "plan"], cwd=root), seconds=5)


def judging(root):
    """By processor time, start-up included, so that it is for one core."""
    with instant_server(MODELS["openai"]) as server:
        folder = study_of(CALLS, root, judge_on(server))
        ours = measured([*OURS, "run", "--yes", "--study", folder.file])
        peers = {name: run_peer(name, folder, server) for name in ("curator", "lm-deluge")}
    assert 0 <= server.calls - 3 * CALLS < 10  # Curator sends a trial call
    for name, theirs in peers.items():
        yield row(
            f"run, {CALLS:,} pairs: processor time",
            ours,
            name,
            theirs,
            "processor",
            ratio=2.5 if name == "curator" else None,
        )


if __name__ == "__main__":
    rows = []
    for part in parts_asked([scoring, storing, judging], sys.argv[1:]):
        with scratch() as root:
            rows += part(root)
    table(["Work", "Peer", "evalcluster", "Memory", "Peer's", "Ratio", "Target", ""], rows, left=2)
