"""Whole processes at production scale, each beside a peer that does the same work in the same run.

Usage: python -m benchmarks.speed [scoring] [storing] [judging]
"""

import json
import shutil
import sys

from benchmarks.common import (
    OURS,
    PEER_SCRIPTS,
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
from benchmarks.production import SCORE, Size, fill_store, write_runs, write_study
from tests.simulator.instant import instant_server
from tests.support.studies import MODELS, judge_on

PYTREC_EVAL = [PEERS / "pytrec_eval/bin/python", PEER_SCRIPTS / "with_pytrec_eval.py"]
RANX = [PEERS / "ranx/bin/python", PEER_SCRIPTS / "with_ranx.py"]
CALLS = 30_000


def row(work, ours, peer="", theirs=None, *, clock="seconds", ratio=None, seconds=None):
    """Returns the table's row for our measurement, beside a peer's if there is one.

    `clock` is the field of `Measured` to compare. The target is a `ratio` to reach, or `seconds` to
    stay under.
    """
    our_time = getattr(ours, clock)
    peer_cells = ["", ""]
    if theirs:
        their_time = getattr(theirs, clock)
        peer_cells = [f"{their_time:.2f} s", f"{their_time / our_time:.1f}x"]
    target_cells = ["", ""]
    if ratio:
        target_cells = [f"{ratio}x", verdict(their_time / our_time >= ratio)]
    elif seconds:
        target_cells = [f"{seconds} s", verdict(our_time < seconds)]
    return [work, peer, f"{our_time:.2f} s", f"{ours.gigabytes:.2f} GB", *peer_cells, *target_cells]


def check_same_scores(ours, theirs):
    """Checks that a peer printed the nDCG@10 that `score` did, for each system."""
    systems = json.loads(ours.printed)["systems"]
    our_scores = {system["name"]: system["scores"]["nDCG@10"] for system in systems}
    for name, score in map(str.split, theirs.printed.splitlines()):
        assert abs(our_scores[name] - float(score)) < 1e-3  # ranx breaks ties its own way


def scoring(root):
    """Yields the rows for `--help`, and for `score` on one small run and at production scale."""
    small = write_runs(root / "small", Size(systems=1, queries=50, documents=300_000), 200)
    yield row("--help", best_of(5, [*OURS, "--help"]), seconds=0.3)

    ours = best_of(3, [*OURS, *SCORE, *small])
    theirs = best_of(3, [*PYTREC_EVAL, *small])
    check_same_scores(ours, theirs)
    yield row("score, one small run", ours, "pytrec_eval", theirs, seconds=0.8)

    measured([*RANX, *small])  # ranx compiles its code on first use, and caches it
    large = write_runs(root / "large")
    ours = best_of(3, [*OURS, *SCORE, *large])
    for peer, command, times, ratio in (("pytrec_eval", PYTREC_EVAL, 3, 2), ("ranx", RANX, 2, 20)):
        theirs = best_of(times, [*command, *large])
        check_same_scores(ours, theirs)
        yield row("score", ours, peer, theirs, ratio=ratio)


def storing(root):
    """Yields the rows for `compare` and `plan`, on a full store in S3."""
    with s3_server() as s3:
        file = write_study(root, store=s3.new_store())
        fill_store(file)
        measured([*OURS, "run"], cwd=root)  # leaves the store as a finished job would
        theirs = best_of(2, [*PYTREC_EVAL, root / "qrels", *root.glob("runs/*")])
        ours = best_of(3, [*OURS, "compare"], cwd=root)
        yield row("compare, from S3", ours, "pytrec_eval", theirs, ratio=1.5)
        shutil.copy(root / "spare.run", root / "runs")
        yield row("plan with a new system, on S3", best_of(3, [*OURS, "plan"], cwd=root), seconds=5)


def judging(root):
    """Yields the rows for `run`, in processor time with start-up, so that they are for one core."""
    with instant_server(MODELS["openai"]) as server:
        folder = study_of(CALLS, root, judge_on(server))
        ours = measured([*OURS, "run", "--yes", "--study", folder.file])
        peers = {name: run_peer(name, folder, server) for name in ("curator", "lm-deluge")}
    assert 0 <= server.calls - 3 * CALLS < 10  # Curator sends a trial call
    work = f"run, {CALLS:,} pairs: processor time"
    for peer, theirs in peers.items():
        ratio = 2.5 if peer == "curator" else None
        yield row(work, ours, peer, theirs, clock="processor", ratio=ratio)


if __name__ == "__main__":
    rows = []
    for part in parts_asked([scoring, storing, judging], sys.argv[1:]):
        with scratch() as root:
            rows += part(root)
    table(["Work", "Peer", "evalcluster", "Memory", "Peer's", "Ratio", "Target", ""], rows, left=2)
