"""Systems that are Python functions."""

import asyncio
import threading
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from evalcluster import SetupError
from tests.support.built import CORPUS, LABELS, QUERIES, build, systems_by_name
from tests.support.studies import judge_on


@pytest.mark.parametrize(
    "returned",
    [
        ["0", "1", "2"],
        np.array([0, 1, 2]),
        {2: np.float32(0.1), 0: 3, 1: 2.5},
        [("2", 0.1), ("0", 3), ("1", 2.5)],
        [{"id": n, "text": "a snippet", "distance": n} for n in (2, 0, 1)],
        [SimpleNamespace(docid=str(n), score=-n) for n in range(3)],
        pd.DataFrame({"docno": ["0", "1"], "score": [2.0, 1.0]}),
        pd.Series({"1": 1.0, "0": 2.0, "2": 0.5}),
        pl.DataFrame({"doc_id": [1, 0], "rank": [2, 1]}),
    ],
)
def test_what_a_function_may_return(returned):
    for _ in ("called", "saved"):
        study = build().add_system("s", lambda query: returned if query != "question 0" else [])
        assert systems_by_name(study)["s"].scores["RR@3"] == pytest.approx(0.5 * 11 / 12)


def test_a_function_is_called_once_for_each_query_until_it_changes(capsys):
    queries_asked = []

    def search(query, first="0"):
        queries_asked.append(query)
        return [first, "1"]

    def calls(function=search, queries=QUERIES, **options):
        """Adds the function to a new study on the same store, and counts its calls."""
        queries_asked.clear()
        build(queries=queries).add_system("s", function, **options).compare()
        return len(queries_asked)

    assert (calls(), calls()) == (12, 0)
    assert "s: using saved results for 12 queries" in capsys.readouterr().err
    assert calls(queries=QUERIES | {"q0": "edited", "new": "another", "same": "question 1"}) == 2
    assert calls(refresh=True) == calls(version="2") == calls(partial(search, first="2")) == 12
    assert calls(lambda query: search(query)[::-1]) == 12
    assert calls() == 0

    def deeper(query):
        nonlocal count
        count += 1
        return search(query)[:depth]

    count = 0  # which the function writes, so it is no part of the function's version
    depth = 1
    assert (calls(deeper), calls(deeper)) == (12, 0)
    depth = 2
    assert calls(deeper) == 12
    assert build().store.verify().exit_status == 0


@pytest.mark.parametrize("is_async", [False, True])
def test_calls_overlap_even_inside_a_running_event_loop(is_async):
    """No call returns until four are in progress."""
    thread_barrier = threading.Barrier(4, timeout=60)
    async_barrier = asyncio.Barrier(4)

    def search(query):
        thread_barrier.wait()
        return ["1"]

    async def search_async(query):
        await asyncio.wait_for(async_barrier.wait(), 60)
        return ["1"]

    async def notebook():
        return build().add_system("s", search_async if is_async else search, concurrency=4)

    assert systems_by_name(asyncio.run(notebook()))["s"].scores == {"RR@3": 1}


@pytest.mark.parametrize("is_async", [False, True])
def test_calls_are_timed_and_the_times_are_saved(is_async, monkeypatch):
    clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(time, "perf_counter", lambda: clock.seconds)

    def search(query):
        clock.seconds += 0.28 if query == "question 0" else 0.02
        return ["1"]

    async def search_async(query):
        return search(query)

    for _ in ("called", "saved"):
        study = build().add_system("s", search_async if is_async else search, concurrency=1)
        speed = systems_by_name(study)["s"].attributes
        assert speed == {"latency_ms": 20, "latency_p95_ms": 137, "throughput_qps": 24}
        assert clock.seconds == pytest.approx(0.5)


def test_answers_before_a_failure_are_kept():
    queries_asked = []
    failing = {"question 5"}

    def search(query):
        queries_asked.append(query)
        return 1 / 0 if query in failing else ["1"]

    with pytest.raises(SetupError, match=r"s failed on query q5 \(ZeroDivisionError") as caught:
        build().add_system("s", search, concurrency=1)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    failing.clear()
    assert systems_by_name(build().add_system("s", search))["s"].scores == {"RR@3": 1}
    assert len(queries_asked) == 13


def test_texts_from_a_function_are_judged_against_the_original_and_can_be_forgotten(simulator):
    queries_asked = []

    def search(query):
        queries_asked.append(query)
        return [(SimpleNamespace(id=None, page_content=f"about {query}"), 0.2), "a secret text"]

    def study():
        built = build(queries={"q": "cats"}, judges={"main": judge_on(simulator)})
        return built.add_system("s", search, queries={"q": "felines"})

    def stored_rows():
        return str([pl.read_parquet(part).rows() for part in Path("store").rglob("*.parquet")])

    study().run(progress=False)
    pairs = {call.pair for call in simulator.calls}
    assert pairs == {("cats", "about felines"), ("cats", "a secret text")}
    assert (study().plan().calls, queries_asked) == (0, ["felines"])
    study().export("out.parquet")
    assert "secret" in stored_rows()
    study().store.forget(pl.read_parquet("out.parquet")["doc_id"].to_list())
    assert "secret" not in stored_rows()
    study()
    assert len(queries_asked) == 2


def test_ids_with_no_corpus_are_not_judged_as_texts(simulator):
    study = build(judges={"main": judge_on(simulator)}, runs={"s": lambda query: ["d1", "d2"]})
    with pytest.raises(SetupError, match=r"look like ids .* Set corpus"):
        study.run(progress=False)
    assert not simulator.calls


def test_texts_can_join_a_study_that_has_a_corpus(simulator):
    study = build(queries={"q": "cats"}, corpus=CORPUS, judges={"main": judge_on(simulator)})
    study.add_system("ids", lambda query: ["1"])
    study.add_system("texts", lambda query: ["passage 1", "a chunk"], text="results")
    study.run(progress=False)
    assert sorted(call.document for call in simulator.calls) == ["a chunk", "passage 1"]


def test_labels_by_id_do_not_score_texts_as_zeros():
    study = build(judges={"people": LABELS, "local": {"provider": "local"}}, judge="people")
    with pytest.raises(SetupError, match="labels documents by id"):
        study.add_system("s", lambda query: ["some text"]).compare()
