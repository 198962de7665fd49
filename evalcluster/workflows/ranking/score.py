"""Metrics from plain files, as trec_eval -c gives them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from evalcluster.errors import SetupError
from evalcluster.inputs.columns import LABELS, RUNS, Shape
from evalcluster.inputs.files import find, locate, shown
from evalcluster.inputs.held import hold
from evalcluster.inputs.labels import id_keys, read_labels, respelled
from evalcluster.inputs.runs import name_files, read_systems, stretches
from evalcluster.matching import Lookup
from evalcluster.pool import build_pool
from evalcluster.results import Leaderboard
from evalcluster.stats.metrics import parse_metric
from evalcluster.workflows.ranking.leaderboard import define, leaderboard

_USE_A_STUDY = "To judge a RAG log, make a study with `evalcluster init`."


def score(
    qrels: Any, runs: Any, metric_names: Sequence[str], seed: int, per_query: bool
) -> Leaderboard:
    """`qrels` is a path or a table; `runs` is paths, or tables by the names of their systems."""
    if isinstance(runs, Mapping):
        files = {name: _source(f"run of {name}", run, RUNS) for name, run in runs.items()}
    else:
        patterns = [runs] if isinstance(runs, str | PathLike) else runs
        files = name_files(file for run in patterns for file in find(Path.cwd(), fspath(run)))
    if not files or not metric_names:
        raise SetupError("Give at least one run and one metric.")
    metrics = list(dict.fromkeys(map(parse_metric, metric_names)))
    cutoffs = {metric.cutoff for metric in metrics if metric.cutoff}
    depth = max(cutoffs) if all(metric.cutoff for metric in metrics) else None
    source = _source("labels", qrels, LABELS)
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(read_labels, source)
        systems, labels = read_systems(files, lambda _: depth), reading.result()
    queries = stretches(labels["query_id"])[0].unique(maintain_order=True).to_list()
    for run in systems.values():
        if run.documents is not None:
            raise SetupError(
                f"{shown(run.source)} has texts, and `score` needs ids. {_USE_A_STUDY}"
            )
    pool = build_pool(systems, queries, source, depth, cutoffs, by_id=False)
    labels = respelled(labels, pool.pairs["doc_id"])

    # Labels that no system retrieved still count towards recall and the ideal ranking.
    rows, graded = Lookup(id_keys(labels)).find(id_keys(pool.pairs)), labels["grade"].to_numpy()
    others = graded >= 0
    others[rows[rows >= 0]] = False
    grades = np.concatenate([np.where(rows >= 0, graded[rows], np.nan), graded[others]])
    rankings = pool.rankings(labels["query_id"].filter(others))
    bounds = {metric: metric.bounds(rankings, grades, 1, None) for metric in metrics}
    return leaderboard(pool, bounds, define(metrics, 1, pooled=False), seed, per_query=per_query)


def _source(name: str, given: Any, shape: Shape) -> str:
    is_path = isinstance(given, str | PathLike)
    return locate(Path.cwd(), fspath(given)) if is_path else hold(name, given, shape)
