"""Calls a user's search function for many queries at once, and saves its answers as they come."""

import asyncio
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any, NamedTuple

import polars as pl

from evalcluster.errors import SetupError
from evalcluster.inputs.values import RESULT_LIST_TYPE, ResultFields
from evalcluster.workspace.function_results import convert_results

Search = Callable[[str], Any]  # from a query's text to its results; it may be async
_Await = Callable[[Awaitable[Any]], Any]  # blocks until an awaitable has its value

_CALL_SCHEMA: dict[str, Any] = {
    "query_hash": pl.String,
    "latency_ms": pl.Float64,
    "results": RESULT_LIST_TYPE,
}
# A table of answers. `seconds` is each one's share of the time that passed, for the throughput.
ANSWER_SCHEMA: dict[str, Any] = {**_CALL_SCHEMA, "seconds": pl.Float64}
_SAVE_EVERY_SECONDS = 30.0


class _FinishedCall(NamedTuple):
    query_hash: str
    latency_ms: float
    results: list[ResultFields]


class _AnswerBuffer:
    """Collects finished calls from many threads, and saves them a table at a time."""

    def __init__(self, save: Callable[[pl.DataFrame], None]) -> None:
        self.tables: list[pl.DataFrame] = []  # all that were saved
        self._save = save
        self._unsaved: list[_FinishedCall] = []
        self._lock = threading.Lock()
        self._last_saved = time.perf_counter()

    def add(self, call: _FinishedCall) -> None:
        with self._lock:
            self._unsaved.append(call)

    def flush_if_due(self) -> None:
        if time.perf_counter() - self._last_saved > _SAVE_EVERY_SECONDS:
            self.flush()

    def flush(self) -> None:
        with self._lock:
            calls = self._unsaved
            self._unsaved = []
            now = time.perf_counter()
        if not calls:
            return
        seconds = (now - self._last_saved) / len(calls)
        self._last_saved = now
        table = pl.DataFrame(calls, _CALL_SCHEMA, orient="row").with_columns(seconds=seconds)
        self.tables.append(table)
        self._save(table)


def call_for_each_query(
    name: str,
    function: Search,
    queries: pl.DataFrame,
    concurrency: int,
    save: Callable[[pl.DataFrame], None],
) -> list[pl.DataFrame]:
    """Returns the function's answers, in tables of `ANSWER_SCHEMA`. Stops at the first failure.

    Whatever was answered has been passed to `save`, however this ends.
    """
    answers = _AnswerBuffer(save)
    stopped = threading.Event()

    def answer(query_id: str, query_hash: str, text: str) -> None:
        if stopped.is_set():
            return
        try:
            returned, latency_ms = _timed_call(function, text, wait_for)
            results = convert_results(returned, f"{name}, for query {query_id}")
        except Exception as error:
            stopped.set()
            if isinstance(error, SetupError):
                problem = str(error)
            else:
                problem = f"{name} failed on query {query_id} ({type(error).__name__}: {error})."
            raise SetupError(f"{problem} Its other answers are saved.") from error
        answers.add(_FinishedCall(query_hash, latency_ms, results))

    with _event_loop() as wait_for, ThreadPoolExecutor(concurrency) as threads:
        try:
            rows = queries.select("id", "hash", "text").iter_rows()
            for call in as_completed([threads.submit(answer, *row) for row in rows]):
                call.result()
                answers.flush_if_due()
        finally:
            stopped.set()
            try:
                threads.shutdown()  # calls that have begun may still be answered
            finally:
                answers.flush()
    return answers.tables


def _timed_call(function: Search, text: str, wait_for: _Await) -> tuple[Any, float]:
    """Returns what the function gives for a query, and how many milliseconds it took."""
    start = time.perf_counter()
    returned = function(text)
    if inspect.isawaitable(returned):
        returned = wait_for(returned)
    if isinstance(returned, Iterator):  # a generator does its work as it is read
        returned = list(returned)
    return returned, (time.perf_counter() - start) * 1000


@contextmanager
def _event_loop() -> Iterator[_Await]:
    """Runs one event loop for all of an async function's calls, and yields a way to wait on it.

    The loop has a thread of its own, because a notebook's loop is blocked while its cell runs.
    """
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    async def as_coroutine(work: Awaitable[Any]) -> Any:
        return await work

    try:
        yield lambda work: asyncio.run_coroutine_threadsafe(as_coroutine(work), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
