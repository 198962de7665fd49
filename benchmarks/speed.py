"""Whole processes, each beside a peer doing the same work in the same run."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import tomli_w

from benchmarks.common import run_peer, scratch, study_of, table, timed
from tests.simulator import Simulator
from tests.studies import judge_on

OURS = [sys.executable, "-m", "evalcluster"]
METRICS = ["nDCG@10", "P@10", "R@100", "AP@100", "RR@100"]
CALLS = 20_000


def generate(root, systems, queries, candidates=1_700, depth=100):
    """Runs that overlap as real ones do, and a label for nearly every pair that they pool."""
    random = np.random.default_rng(0)
    documents = np.stack(
        [random.choice(300_000, candidates, replace=False) for _ in range(queries)]
    )
    merit = random.normal(size=documents.shape)

    def write(path, ids, **columns):
        query = np.repeat(np.arange(queries), ids.shape[1])
        frame = pl.DataFrame({"q": query, "i": 0, "d": ids.ravel(), **columns})
        frame = frame.with_columns(d=pl.format("doc-{}", "d"))
        frame.write_csv(path, separator=" ", include_header=False, float_precision=6)

    (root / "runs").mkdir(parents=True)
    write(root / "qrels", documents, grade=np.digitize(merit, [1, 2]).ravel())
    for system in range(systems):
        scores = merit + random.normal(scale=2 + system / systems, size=merit.shape)
        top = np.argsort(-scores)[:, :depth]
        ids, kept = (np.take_along_axis(values, top, 1) for values in (documents, scores))
        ranks = np.tile(np.arange(1, depth + 1), queries)
        write(root / f"runs/s{system}.run", ids, rank=ranks, score=kept.ravel(), tag="tag")
    judges = {"labels": {"provider": "labels", "path": "qrels"}}
    study = {"runs": "runs/*", "metrics": METRICS, "judges": judges}
    (root / "evalcluster.toml").write_text(tomli_w.dumps(study))
    return [root / "qrels", *sorted(root.glob("runs/*"))]


def best_of_three(command):
    return min(timed(command) for _ in range(3))


def row(work, ours, peer, theirs):
    return [work, peer, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}x"]


def scoring(root, systems, queries):
    files = generate(root / str(systems), systems, queries)
    options = [word for metric in METRICS for word in ("-m", metric)]
    ours, printed = best_of_three([*OURS, "score", *files, *options, "--json"])
    peer = Path(__file__).parent / "peers/with_pytrec_eval.py"
    theirs, lines = best_of_three([sys.executable, peer, *files])
    expected = dict(map(str.split, lines.splitlines()))
    for system in json.loads(printed)["systems"]:
        assert abs(system["scores"]["nDCG@10"] - float(expected[system["name"]])) < 1e-4
    return row(f"score, {systems} x {queries} x 100, with ties", ours, "pytrec_eval", theirs)


def judging(root):
    with Simulator() as simulator:
        folder = study_of(CALLS, root, judge_on(simulator))
        ours = timed([*OURS, "run", "--yes", "--study", folder.file])[0]
        for peer in ("curator", "lm-deluge"):
            simulator.calls = []
            theirs = run_peer(peer, folder, simulator)
            assert len(simulator.billed) == CALLS
            yield row(f"run, {CALLS:,} pairs, instant server", ours, peer, theirs)


if __name__ == "__main__":
    with scratch() as root:
        rows = [scoring(root, 62, 600), scoring(root, 1, 50), *judging(root)]
    table(["Work", "Peer", "evalcluster", "Peer's time", "Ratio"], rows, left=2)
