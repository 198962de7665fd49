"""Metrics from plain files, as trec_eval -c gives them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import fspath
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.columns import LABELS, RUNS
from evalcluster.inputs.files import find
from evalcluster.inputs.in_memory import is_path, source_of
from evalcluster.inputs.labels import read_labels, respelled
from evalcluster.inputs.ranking import starts
from evalcluster.inputs.runs import name_files, read_systems
from evalcluster.inputs.sources import Source, shown
from evalcluster.matching import Lookup, distinct, keys_of, numbered_keys, places_among
from evalcluster.pool.top_results import TopResults, top_results_of
from evalcluster.scoring.leaderboard import define, leaderboard
from evalcluster.scoring.results import Leaderboard
from evalcluster.stats.metrics import UNPOOLED, Metric, parse_metric
from evalcluster.stats.rankings import Floats, Ints, Rankings

_USE_A_STUDY = "To judge a RAG log, make a study with `evalcluster init`."


def score(
    qrels: Any, runs: Any, metric_names: Sequence[str], seed: int, per_query: bool
) -> Leaderboard:
    """`qrels` is a path or a table; `runs` is paths, or tables by the names of their systems."""
    if isinstance(runs, Mapping):
        files = {name: source_of(f"run of {name}", run, RUNS) for name, run in runs.items()}
    else:
        patterns = [runs] if is_path(runs) else runs
        files = name_files(
            Source(file) for run in patterns for file in find(Path.cwd(), fspath(run))
        )
    if not files or not metric_names:
        raise SetupError("Give at least one run and one metric.")
    metrics = list(dict.fromkeys(map(parse_metric, metric_names)))
    cutoffs = {metric.cutoff for metric in metrics if metric.cutoff}
    depth = max(cutoffs) if all(metric.cutoff for metric in metrics) else None
    source = source_of("labels", qrels, LABELS)
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(read_labels, source)
        systems, labels = read_systems(files, lambda _: depth), reading.result()
    queries = distinct(labels["query_id"]).to_list()
    for run in systems.values():
        if run.documents is not None:
            raise SetupError(
                f"{shown(run.source)} has texts, and `score` needs ids. {_USE_A_STUDY}"
            )
    tops = top_results_of(systems, queries, source.location, depth, cutoffs)
    doc_ids = pl.concat((run.read["doc_id"] for run in systems.values()), rechunk=False)
    rankings, grades = _labelled(tops, respelled(labels, doc_ids), metrics)
    bounds = {metric: metric.bounds(rankings, grades, 1, None) for metric in metrics}
    return leaderboard(tops, bounds, define(metrics, 1, pooled=False), seed, per_query=per_query)


def _labelled(
    tops: TopResults, labels: pl.DataFrame, metrics: Sequence[Metric]
) -> tuple[Rankings, Floats]:
    """The labels are the pairs: those that no system retrieved count towards recall and the ideal.

    Most labels and results are worth nothing to any metric, and are left out.
    """
    grades, count = labels["grade"].to_numpy(), len(tops.queries)
    kept = np.flatnonzero(np.any([metric.worth(grades, 1) > 0 for metric in metrics], axis=0))
    query = places_among(labels["query_id"], tops.queries)[kept]
    lookup = Lookup(numbered_keys(keys_of(labels["doc_id"])[kept], query))
    counts_all = any(metric.measure.worth == "judged" for metric in metrics)

    def results(system: int) -> tuple[Ints, Ints, Ints]:
        top = tops.each[system]
        pair = lookup.find(numbered_keys(top.run.key[top.results()], np.arange(count), top.size))
        own = np.flatnonzero((pair >= 0) | counts_all)
        lists = np.repeat(np.arange(count, dtype=np.int32), top.size)[own]
        return lists + system * count, own + 1 - starts(top.size)[lists], pair[own]

    with ThreadPoolExecutor(4) as threads:
        found = zip(*threads.map(results, range(len(tops.each))), strict=True)
    lists, rank, pair = map(np.concatenate, found)
    # A result with no label has the pair -1, which is this last one.
    rankings = Rankings(len(tops.each), count, lists, rank, pair, np.append(query, 0))
    return rankings, np.append(grades[kept], UNPOOLED)
