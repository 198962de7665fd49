"""The `score` command: metrics from plain files with no study, as `trec_eval -c` gives them."""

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
from evalcluster.inputs.labels import match_unicode_forms, read_labels
from evalcluster.inputs.ranking import starts
from evalcluster.inputs.runs import name_files, read_systems
from evalcluster.inputs.sources import Source, shown
from evalcluster.matching import Lookup, distinct, indices_in, keys_of, numbered_keys
from evalcluster.pool.top_results import TopResults, top_results_of
from evalcluster.scoring.leaderboard import leaderboard, metric_definitions
from evalcluster.scoring.results import Leaderboard
from evalcluster.stats.metrics import UNPOOLED, Metric, parse_metric
from evalcluster.stats.rankings import Floats, Ints, Rankings

_RELEVANT_FROM = 1  # as in trec_eval


def score(
    qrels: Any, runs: Any, metric_names: Sequence[str], seed: int, per_query: bool
) -> Leaderboard:
    """Returns the leaderboard of some runs on the queries that have labels.

    `qrels` is a path or a table. `runs` is paths, or a dictionary of tables by system.
    """
    run_sources = _run_sources(runs)
    if not run_sources or not metric_names:
        raise SetupError("Give at least one run and one metric.")
    metrics = list(dict.fromkeys(map(parse_metric, metric_names)))
    cutoffs = {metric.cutoff for metric in metrics if metric.cutoff}
    depth = max(cutoffs) if all(metric.cutoff for metric in metrics) else None

    labels_source = source_of("labels", qrels, LABELS)
    with ThreadPoolExecutor(1) as thread:
        reading_labels = thread.submit(read_labels, labels_source)
        systems = read_systems(run_sources, lambda _: depth)
        labels = reading_labels.result()
    for run in systems.values():
        if run.documents is not None:
            raise SetupError(
                f"{shown(run.location)} has texts, and `score` needs ids. To judge a RAG log, "
                "make a study with `evalcluster init`."
            )

    queries = distinct(labels["query_id"]).to_list()
    top_results = top_results_of(systems, queries, labels_source.location, depth, cutoffs)
    doc_ids = pl.concat((run.table["doc_id"] for run in systems.values()), rechunk=False)
    rankings, grades = _match_labels(top_results, match_unicode_forms(labels, doc_ids), metrics)
    return leaderboard(
        top_results,
        {metric: metric.bounds(rankings, grades, _RELEVANT_FROM, None) for metric in metrics},
        seed,
        definitions=metric_definitions(metrics, _RELEVANT_FROM, pooled=False),
        per_query=per_query,
    )


def _run_sources(runs: Any) -> dict[str, Source]:
    """Returns each run's file or table, by the name of its system."""
    if isinstance(runs, Mapping):
        return {name: source_of(f"run of {name}", run, RUNS) for name, run in runs.items()}
    patterns = [runs] if is_path(runs) else runs
    files = (file for pattern in patterns for file in find(Path.cwd(), fspath(pattern)))
    return name_files(Source(file) for file in files)


def _match_labels(
    top_results: TopResults, labels: pl.DataFrame, metrics: Sequence[Metric]
) -> tuple[Rankings, Floats]:
    """Returns the systems' rankings of the labelled pairs, and those pairs' grades.

    The labels take the place of a pool, so those that no system retrieved count towards recall and
    the ideal ranking. For speed, labels and results that add nothing to any metric are left out.
    """
    query_count = len(top_results.queries)
    system_count = len(top_results.systems)
    grades = labels["grade"].to_numpy()
    adds_to_metric = [metric.values(grades, _RELEVANT_FROM) > 0 for metric in metrics]
    kept = np.flatnonzero(np.any(adds_to_metric, axis=0))
    label_queries = indices_in(labels["query_id"], top_results.queries)[kept]
    label_lookup = Lookup(numbered_keys(keys_of(labels["doc_id"])[kept], label_queries))
    needs_unlabelled = any(metric.measure.value_kind == "judged" for metric in metrics)

    def matched_results(system: int) -> tuple[Ints, Ints, Ints]:
        """Returns the list, rank and label of each of a system's results that counts."""
        top = top_results.by_system[system]
        keys = numbered_keys(top.run.key[top.results()], np.arange(query_count), top.size)
        label_of_result = label_lookup.find(keys)
        rows = np.flatnonzero((label_of_result >= 0) | needs_unlabelled)
        queries = np.repeat(np.arange(query_count, dtype=np.int32), top.size)[rows]
        ranks = rows + 1 - starts(top.size)[queries]
        return queries + system * query_count, ranks, label_of_result[rows]

    with ThreadPoolExecutor(4) as threads:
        by_system = list(threads.map(matched_results, range(system_count)))
    lists, ranks, pairs = (np.concatenate(column) for column in zip(*by_system, strict=True))
    # A result with no label has the pair -1, so one more pair at the end stands for all of those.
    pair_queries = np.append(label_queries, 0)
    rankings = Rankings(system_count, query_count, lists, ranks, pairs, pair_queries)
    return rankings, np.append(grades[kept], UNPOOLED)
