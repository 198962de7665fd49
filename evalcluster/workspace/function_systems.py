"""Runs a system that is a Python function, for the queries that it has no saved answer to."""

from typing import NamedTuple

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.queries import read_queries
from evalcluster.workspace.function_calls import Search, call_for_each_query
from evalcluster.workspace.function_version import function_version
from evalcluster.workspace.saved_runs import SavedRun
from evalcluster.workspace.workspace import Workspace

MAX_CONCURRENCY = 1024


class FunctionRun(NamedTuple):
    """What a function returned for a study's queries, now or earlier."""

    results: pl.DataFrame  # the columns results and query_id
    speed: dict[str, float]  # its latency and throughput, to become the system's attributes
    calls: int  # how many times it was called now


def queries_for(workspace: Workspace, name: str) -> pl.DataFrame:
    """Returns the queries to call a system with: the study's, rewritten if it has its own."""
    settings = workspace.settings
    has_runs = settings.runs or any(system.run for system in settings.systems.values())
    queries = workspace.queries if settings.queries or has_runs else None
    if queries is None:
        raise SetupError(f"{name} is a function, so the study needs queries to call it with.")
    path = settings.systems[name].queries
    if not path:
        return queries
    rewritten, _ = read_queries(workspace.locate(path))
    unknown_ids = rewritten.join(queries, on="id", how="anti")["id"]
    if len(unknown_ids) == rewritten.height:
        raise SetupError(
            f"{name}'s queries have none of the study's ids: they have {examples(unknown_ids)}. "
            "Give them as {id: rewritten text}."
        )
    return queries.update(rewritten, on="id")


def run_function(
    workspace: Workspace,
    name: str,
    function: Search,
    queries: pl.DataFrame,
    *,
    concurrency: int,
    version: str,
    refresh: bool,
    as_texts: bool,
) -> FunctionRun:
    """Returns a function's results for the queries, calling it once for each distinct text.

    Answers that were saved under the same name, `version` and code are used, unless `refresh` is
    set. With `as_texts`, a bare string is a passage even if the study has a corpus.
    """
    if type(concurrency) is not int or not 1 <= concurrency <= MAX_CONCURRENCY:
        raise SetupError(f"concurrency takes a number from 1 to {MAX_CONCURRENCY}.")
    key = [name, str(version), function_version(function)]
    saved_run = SavedRun(workspace, key, strings_are_texts=as_texts or not workspace.inputs.by_id)
    answers = saved_run.read()
    to_ask = queries.unique("hash", maintain_order=True)
    if not refresh:
        to_ask = to_ask.join(answers, left_on="hash", right_on="query_hash", how="anti")
    if to_ask.height:
        workspace.store.prepare()
        new_answers = call_for_each_query(name, function, to_ask, concurrency, saved_run.add)
        answers = pl.concat([answers, *new_answers])
    answers = answers.unique("query_hash", keep="last")
    rows = queries.join(answers, left_on="hash", right_on="query_hash", maintain_order="left")
    results = rows.select("results", query_id="id")
    return FunctionRun(results, _speed(rows.unique("hash")), to_ask.height)


def _speed(answers: pl.DataFrame) -> dict[str, float]:
    speed = answers.select(
        latency_ms=pl.col("latency_ms").median(),
        latency_p95_ms=pl.col("latency_ms").quantile(0.95, "linear"),
        throughput_qps=pl.len() / pl.col("seconds").sum(),
    )
    return speed.select(pl.all().round_sig_figs(4)).row(0, named=True)
