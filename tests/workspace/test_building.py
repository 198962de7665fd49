"""Studies built in Python: systems as functions, and hybrids."""

import asyncio
import random
import threading
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from evalcluster import SetupError, Study
from tests.simulator import KEY
from tests.support.docs import blocks
from tests.support.studies import judge_on

QUERIES = {f"q{n}": f"question {n}" for n in range(12)}
CORPUS = {str(n): f"passage {n}" for n in range(6)}
LABELS = {"provider": "labels", "path": {q: {"1": 1} for q in QUERIES}, "missing": 0}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(**settings):
    usual = {"queries": QUERIES, "judges": {"people": LABELS}, "metrics": ["RR@3"]}
    return Study.build("test", **usual | settings)


def by_name(study):
    return {system.name: system for system in study.compare().systems}


def test_the_example_runs_inside_an_event_loop_and_writes_only_the_store(simulator, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", simulator.url("openai"))
    names = {}

    async def notebook():
        exec(blocks("python.md", "python")[0], names)

    asyncio.run(notebook())
    systems = {system.name: system.attributes for system in names["result"].systems}
    assert systems["hybrid-0.3"] == {"method": "weighted", "weight": 0.3}
    assert set(systems["overlap"]) == {"latency_ms", "latency_p95_ms", "throughput_qps"}
    assert (len(simulator.calls), [path.name for path in Path().iterdir()]) == (6, ["store"])


@pytest.mark.parametrize(
    "found",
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
def test_what_a_function_may_return(found):
    for _ in ("called", "saved"):
        study = build().add_system("s", lambda query: found if query != "question 0" else [])
        assert by_name(study)["s"].scores["RR@3"] == pytest.approx(0.5 * 11 / 12)


def test_a_function_is_called_once_for_each_query_until_it_changes(capsys):
    asked = []

    def search(query, first="0"):
        asked.append(query)
        return [first, "1"]

    def calls(function=search, queries=QUERIES, **options):
        asked.clear()
        build(queries=queries).add_system("s", function, **options).compare()
        return len(asked)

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

    count, depth = 0, 1
    assert (calls(deeper), calls(deeper)) == (12, 0)
    depth = 2
    assert calls(deeper) == 12
    assert build().store.verify().exit_status == 0


@pytest.mark.parametrize("is_async", [False, True])
def test_calls_overlap_and_are_timed(is_async):
    together, barrier = threading.Barrier(4, timeout=60), asyncio.Barrier(4)

    def search(query):
        together.wait()
        time.sleep(0.02)
        return ["1"]

    async def search_async(query):
        await barrier.wait()
        await asyncio.sleep(0.02)
        return ["1"]

    async def notebook():
        return build().add_system("s", search_async if is_async else search, concurrency=4)

    speed = by_name(asyncio.run(notebook()))["s"].attributes
    assert 19 <= speed["latency_ms"] <= speed["latency_p95_ms"]
    assert 0 < speed["throughput_qps"] <= 4 / 0.019
    assert by_name(asyncio.run(notebook()))["s"].attributes == speed


def test_answers_before_a_failure_are_kept():
    asked, down = [], {"question 5"}

    def search(query):
        asked.append(query)
        return 1 / 0 if query in down else ["1"]

    with pytest.raises(SetupError, match=r"s failed on query q5 \(ZeroDivisionError") as caught:
        build().add_system("s", search, concurrency=1)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    down.clear()
    assert by_name(build().add_system("s", search))["s"].scores == {"RR@3": 1}
    assert len(asked) == 13


def test_texts_from_a_function_are_judged_against_the_original_and_can_be_forgotten(simulator):
    asked = []

    def search(query):
        asked.append(query)
        return [(SimpleNamespace(id=None, page_content=f"about {query}"), 0.2), "a secret text"]

    def study():
        built = build(queries={"q": "cats"}, judges={"main": judge_on(simulator)})
        return built.add_system("s", search, queries={"q": "felines"})

    study().run(progress=False)
    pairs = {(call.query, call.document) for call in simulator.calls}
    assert pairs == {("cats", "about felines"), ("cats", "a secret text")}
    assert (study().plan().calls, asked) == (0, ["felines"])
    study().export("out.parquet")
    study().store.forget(pl.read_parquet("out.parquet")["doc_id"].to_list())
    for part in Path("store").rglob("*.parquet"):
        assert "secret" not in str(pl.read_parquet(part).rows())
    study()
    assert len(asked) == 2


def test_a_study_file_takes_additions_and_is_not_changed(make):
    folder = make()
    before = folder.file.read_text()
    study = folder.study.add_system("f", lambda query: ["d1", "d2"]).add_hybrid("h", ["f", "s0"])
    assert {s.name for s in study.run(progress=False).systems} == {"s0", "s1", "s2", "f", "h"}
    assert folder.file.read_text() == before


def test_the_watching_verbs_work_on_a_built_study(simulator):
    judges = {"main": judge_on(simulator), "new": judge_on(simulator, model="gpt-6-luna")}
    study = build(corpus=CORPUS, judges=judges | {"people": LABELS}, judge="main")
    study.add_system("a", lambda query: ["0", "1"]).add_system("b", lambda query: ["1", "2"])
    quiet = {"progress": False, "yes": True}
    assert study.run(**quiet).pool.judged == 36
    assert study.drift(**quiet).checks[0].pairs == 36
    assert len(study.calibrate(against="people", queries=10, **quiet).systems) == 2
    assert len(study.migrate(to="new", **quiet).systems) == 2


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: build(metrcs=["P@1"]), "Did you mean metrics"),
        (lambda: build().compare(), "has no systems"),
        (lambda: build(queries={}), "queries: is empty"),
        (lambda: build(runs={"q0": {"a": 0.5}}), "expected {query: {document: score}}"),
        (lambda: build(queries=3), "expected a table"),
        (lambda: build(corpus=pl.DataFrame({"a": [1]})), "corpus: expected a column .* doc_id"),
        (lambda: build(corpus={"a": "\ud800"}), "not valid Unicode"),
        (lambda: build(runs={"s": {"q0": {"a": float("nan")}}}), "score for query q0 is 'nan'"),
        (lambda: build(runs={"s": {"q0": {"a", "b"}}}), "the id is"),
        (lambda: build(runs={"s": lambda query: None}), r"query q\d+: returned NoneType"),
        (lambda: build(runs={"s": lambda query: [object()]}), "a result is a object"),
        (lambda: build(runs={"s": lambda query: {"a": float("nan")}}), "a score is nan"),
        (lambda: build(runs={"s": lambda query: []}).compare(), "no query has a result"),
        (
            lambda: build(runs={"s": lambda q: [("a", 0.1), ("b", 0.2)]}).compare(),
            "pass order = .lowest. to add_system",
        ),
        (lambda: build(queries=None, runs={"s": lambda query: []}), "needs queries"),
        (lambda: build().add_system("s", list, concurrency=0), "concurrency takes"),
        (lambda: build().add_hybrid("h", ["a", "b"], weights=[1]), "one for each system"),
        (lambda: build().add_hybrid("h", ["a", "b"], normalise="max"), 'needs method = "weighted"'),
        (lambda: two().add_hybrid("h", ["a", "bb"]).compare(), "no system bb .* Did you mean b"),
        (lambda: two().add_hybrid("h", ["a", "h"]).compare(), "fuses h into itself"),
        (lambda: two().add_hybrid("h", ["a", "b"], method="weighted").compare(), "only an order"),
    ],
)
def test_misuse_is_named(act, message):
    with pytest.raises(SetupError, match=message):
        act()


def two():
    return build(runs={"a": {"q0": ["1"]}, "b": {"q0": ["2"]}})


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


def normalised(scores, how):
    values = np.array(list(scores.values()))
    above, below = {
        "min-max": (values - values.min(), np.ptp(values)),
        "z-score": (values - values.mean(), values.std()),
        "max": (values, values.max()),
        "sum": (values - values.min(), (values - values.min()).sum()),
        None: (1 / (61 + (-values).argsort().argsort()), 1),
    }[how]
    return dict(zip(scores, above / max(below, 1e-9), strict=True))


@pytest.mark.parametrize("how", [None, "min-max", "z-score", "max", "sum"])
def test_hybrids_follow_their_definitions_on_whole_runs(how):
    draw, weights = random.Random(0), {"a": 0.2, "b": 0.5, "c": 0.3}
    runs = {
        name: {
            query: {f"d{n}": draw.random() * 9 for n in draw.sample(range(30), draw.randint(1, 20))}
            for query in list(QUERIES)[name == "c" :]
        }
        for name in weights
    }
    fused = {query: {} for query in QUERIES}
    for name, run in runs.items():
        for query, scores in run.items():
            for key, value in normalised(scores, how).items():
                fused[query][key] = fused[query].get(key, 0) + weights[name] * value
    labels = LABELS | {"path": {q: {f"d{n}": n / 15 for n in range(30)} for q in QUERIES}}
    study = build(runs=runs | {"expected": fused}, judges={"j": labels}, metrics=["DCG@4"])
    method = "weighted" if how else "rrf"
    study.add_hybrid("h", list(weights), weights=[*weights.values()], method=method, normalise=how)
    systems = by_name(study)
    assert systems["h"].scores == systems["expected"].scores != systems["b"].scores


def test_a_sweep_in_the_study_file_pays_only_for_what_it_lifts(make):
    folder = make(depth=8, metrics=["nDCG@3"])
    folder.runs = {"bm25": folder.runs["s0"], "dense": folder.runs["s1"]}
    first = folder.save().run()
    folder.settings["prefer"] = ["weight"]
    text = folder.save().file.read_text() + blocks("studies.md", "toml")[1]
    folder.file.write_text(text)
    result = folder.run()
    weights = {system.name: system.attributes.get("weight") for system in result.systems}
    assert weights == {"bm25": None, "dense": None, "rrf": 0.5} | {
        f"mix-{weight}": weight for weight in (0.25, 0.5, 0.75)
    }
    assert 0 < result.calls == result.pool.pairs - first.pool.pairs
    (folder.path / "corpus.jsonl").unlink()
    assert folder.study.compare().systems == result.systems
    folder.file.write_text(text.replace("0.75", "0.8"))
    with pytest.raises(SetupError, match="no such file"):
        folder.study.compare()
