"""A system that is a function: called once for each query, and its run saved in the store."""

import asyncio
import inspect
import re
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any

import polars as pl

from evalcluster.errors import SetupError, examples
from evalcluster.inputs.columns import RESULT, place
from evalcluster.inputs.hashes import hashed
from evalcluster.inputs.in_memory import with_index
from evalcluster.inputs.queries import read_queries
from evalcluster.inputs.records import RESULTS, is_list, results, transposed
from evalcluster.inputs.sources import Source
from evalcluster.workspace.function_version import function_version
from evalcluster.workspace.workspace import Workspace

Search = Callable[[str], Any]
MOST_AT_ONCE = 1024
_SAVE_EVERY = 30.0  # seconds
_NUMBER = re.compile(r"[-+]?(inf|[\d.]+(e[-+]?\d+)?)")
_ROWS: dict[str, Any] = {"query_hash": pl.String, "latency_ms": pl.Float64, "results": RESULTS}


def queries_for(workspace: Workspace, name: str) -> pl.DataFrame:
    """The study's queries, with this system's rewritten text where it has one."""
    has_runs = workspace.settings.runs or any(s.run for s in workspace.settings.systems.values())
    queries = workspace.queries if workspace.settings.queries or has_runs else None
    if queries is None:
        raise SetupError(f"{name} is a function, so the study needs queries to call it with.")
    if path := workspace.settings.systems[name].queries:
        rewritten = read_queries(workspace.locate(path))[0]
        if len(unknown := rewritten.join(queries, on="id", how="anti")["id"]) == rewritten.height:
            raise SetupError(
                f"{name}'s queries have none of the study's ids: they have {examples(unknown)}. "
                "Give them as {id: rewritten text}."
            )
        queries = queries.update(rewritten, on="id")
    return queries


def search(
    workspace: Workspace,
    name: str,
    function: Search,
    queries: pl.DataFrame,
    concurrency: int,
    version: str,
    refresh: bool,
    as_texts: bool,
) -> tuple[pl.DataFrame, dict[str, float], int]:
    """Columns query_id and results; the system's speed; and how many calls this took."""
    if type(concurrency) is not int or not 1 <= concurrency <= MOST_AT_ONCE:
        raise SetupError(f"concurrency takes a number from 1 to {MOST_AT_ONCE}.")
    saved = _SavedRun(workspace, [name, str(version), function_version(function)], as_texts)
    known = saved.read()
    wanted = queries.unique("hash", maintain_order=True)
    if not refresh:
        wanted = wanted.join(known, left_on="hash", right_on="query_hash", how="anti")
    if wanted.height:
        workspace.store.prepare()
        known = pl.concat([known, *_call(name, function, wanted, concurrency, saved)])
    known = known.unique("query_hash", keep="last")
    rows = queries.join(known, left_on="hash", right_on="query_hash", maintain_order="left")
    timed = rows.unique("hash")
    speed = timed.select(
        latency_ms=pl.col("latency_ms").median(),
        latency_p95_ms=pl.col("latency_ms").quantile(0.95, "linear"),
        throughput_qps=pl.len() / pl.col("seconds").sum(),
    ).select(pl.all().round_sig_figs(4))
    return rows.select("results", query_id="id"), speed.row(0, named=True), wanted.height


def _call(
    name: str, function: Search, queries: pl.DataFrame, concurrency: int, saved: "_SavedRun"
) -> list[pl.DataFrame]:
    """Whatever was answered is saved, however this ends."""
    parts: list[pl.DataFrame] = []
    done: list[tuple[str, float, Any]] = []
    stop, lock, since = threading.Event(), threading.Lock(), time.perf_counter()

    def one(key: str, digest: str, text: str) -> None:
        if stop.is_set():
            return
        try:
            start = time.perf_counter()
            found = function(text)
            found = wait(found) if inspect.isawaitable(found) else found
            found = list(found) if isinstance(found, Iterator) else found
            latency = (time.perf_counter() - start) * 1000
            row = (digest, latency, _results(found, f"{name}, for query {key}"))
        except Exception as error:
            stop.set()
            said = f"{name} failed on query {key} ({type(error).__name__}: {error})."
            raise SetupError(
                f"{error if isinstance(error, SetupError) else said} Its other answers are saved."
            ) from error
        with lock:
            done.append(row)

    def save() -> None:
        nonlocal since
        with lock:
            rows, done[:], now = done[:], [], time.perf_counter()
        if rows:
            seconds, since = (now - since) / len(rows), now
            parts.append(pl.DataFrame(rows, _ROWS, orient="row").with_columns(seconds=seconds))
            saved.add(parts[-1])

    with _event_loop() as wait, ThreadPoolExecutor(concurrency) as threads:
        try:
            asked = queries.select("id", "hash", "text").iter_rows()
            for call in as_completed([threads.submit(one, *query) for query in asked]):
                call.result()
                if time.perf_counter() - since > _SAVE_EVERY:
                    save()
        finally:
            stop.set()
            try:
                threads.shutdown()
            finally:
                save()
    return parts


@contextmanager
def _event_loop() -> Iterator[Callable[[Awaitable[Any]], Any]]:
    """One loop for all of an async function's calls, apart from a notebook's, which is blocked."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    async def awaited(work: Awaitable[Any]) -> Any:
        return await work

    try:
        yield lambda work: asyncio.run_coroutine_threadsafe(awaited(work), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _results(found: Any, where: str) -> list[dict[str, str | None]]:
    if type(found).__module__.startswith("pandas"):
        found = with_index(found).to_dict("records") if found.ndim == 2 else _series(found, where)
    elif isinstance(found, Mapping) and found and all(map(is_list, found.values())):
        found = transposed(found, Source(where))
    elif hasattr(found, "__arrow_c_stream__") and hasattr(found, "columns"):
        found = pl.DataFrame(found).to_dicts()
    if not is_list(found) and not isinstance(found, Mapping):
        raise SetupError(
            f"{where}: returned {type(found).__name__}. Return a list of results, best first, or "
            "{id: score}."
        )
    source = Source(where, frame=pl.DataFrame())
    items = results(found, "results", source, 1)
    for score in (item.get("score") for item in items):
        if score is not None and not _NUMBER.fullmatch(score):
            raise SetupError(f"{where}: a score is {score[:40]}. Give a number.")
    return items


def _series(series: Any, where: str) -> Any:
    """Scores by id, or a column of results."""
    role, by = (
        next(iter(place([str(n)], RESULT, {})), "") for n in (series.name, series.index.name)
    )
    keys, values = series.index.tolist(), series.tolist()
    if role == "text" and by == "doc_id":
        return [{by: key, role: value} for key, value in zip(keys, values, strict=True)]
    if role == "doc_id" or series.dtype.kind not in "fiu" or not values:
        return values
    is_by_id = by == "doc_id" or (series.name is None and keys != list(range(len(keys))))
    if series.dtype.kind != "f" and not (role or is_by_id):
        raise SetupError(
            f"{where}: returned a Series of whole numbers. Return its tolist() if they are ids, "
            "or its to_dict() if they are scores."
        )
    role = role if role in ("distance", "rank") else "score"
    return [{"id": key, role: value} for key, value in zip(keys, values, strict=True)]


class _SavedRun:
    """Texts lie with the store's other texts, so that `store forget` reaches them."""

    def __init__(self, workspace: Workspace, key: list[str], as_texts: bool) -> None:
        self._workspace, self._key = workspace, key
        # With no corpus, a bare string is a text.
        self._fields = ["text", *([] if workspace.inputs.by_id and not as_texts else ["results"])]

    def add(self, part: pl.DataFrame) -> None:
        items, texts = _items(part), []
        for field in self._fields:
            title = pl.col("title") if field == "text" else pl.lit(None, pl.String)
            found = hashed(items.select("n", title=title, text=field).drop_nulls("text"))
            texts.append(found.select("hash", "title", "text"))
            items = items.join(
                found.select("n", pl.col("hash").alias(f"{field}_hash")), "n", "left"
            )
        if (kept := pl.concat(texts)).height:
            store = self._workspace.store
            store.add_texts([kept.filter(~pl.col("hash").is_in(store.text_hashes().implode()))])
        self._workspace.records.save_run(
            [*self._key, *self._fields], items.drop("title", *self._fields)
        )

    def read(self) -> pl.DataFrame:
        """Leaves out a query with a text that has been forgotten since."""
        found = [pl.DataFrame(schema={**_ROWS, "seconds": pl.Float64})]
        for items in self._workspace.records.saved_run([*self._key, *self._fields]):
            hashes = {h for field in self._fields for h in items[f"{field}_hash"].drop_nulls()}
            texts = self._workspace.stored_texts(hashes)
            lost = pl.lit(False)
            for field in self._fields:
                own = texts.select(
                    "hash", pl.col("text").alias(field), *["title"] * (field == "text")
                )
                items = items.join(own, left_on=f"{field}_hash", right_on="hash", how="left")
                lost |= pl.col(f"{field}_hash").is_not_null() & pl.col(field).is_null()
            items = items.filter(~lost.any().over("query_hash")).sort("n")
            rows = items.group_by("query_hash", "latency_ms", "seconds").agg(
                results=pl.struct(*RESULT.roles)
            )
            found.append(rows.select(found[0].columns))
        return pl.concat(found)


def _items(part: pl.DataFrame) -> pl.DataFrame:
    rows = part.rename({"results": "item"}).explode("item", empty_as_null=True)
    return rows.unnest("item").with_row_index("n")
