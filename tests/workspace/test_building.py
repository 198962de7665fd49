"""Studies that are built in Python, or added to there."""

import asyncio
from pathlib import Path

import polars as pl
import pytest

from evalcluster import SetupError
from tests.simulator import KEY
from tests.support.built import CORPUS, LABELS, build
from tests.support.docs import blocks
from tests.support.studies import judge_on


def test_the_example_runs_inside_an_event_loop_and_writes_only_the_store(simulator, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", simulator.url("openai"))
    variables = {}

    async def notebook():
        exec(blocks("python.md", "python")[0], variables)

    asyncio.run(notebook())
    systems = {system.name: system.attributes for system in variables["result"].systems}
    assert systems["hybrid-0.3"] == {"method": "weighted", "weight": 0.3}
    assert set(systems["overlap"]) == {"latency_ms", "latency_p95_ms", "throughput_qps"}
    assert (len(simulator.calls), [path.name for path in Path().iterdir()]) == (6, ["store"])


def test_a_study_file_takes_additions_and_is_not_changed(make):
    folder = make()
    before = folder.file.read_text()
    study = folder.study.add_system("f", lambda query: ["d1", "d2"]).add_hybrid("h", ["f", "s0"])
    assert {s.name for s in study.run(progress=False).systems} == {"s0", "s1", "s2", "f", "h"}
    assert folder.file.read_text() == before


def test_drift_calibrate_and_migrate_work_on_a_built_study(simulator):
    judges = {"main": judge_on(simulator), "new": judge_on(simulator, model="gpt-6-luna")}
    study = build(corpus=CORPUS, judges=judges | {"people": LABELS}, judge="main")
    study.add_system("a", lambda query: ["0", "1"]).add_system("b", lambda query: ["1", "2"])
    options = {"progress": False, "yes": True}
    assert study.run(**options).pool.judged == 36
    assert study.drift(**options).checks[0].pairs == 36
    assert len(study.calibrate(against="people", queries=10, **options).systems) == 2
    assert len(study.migrate(to="new", **options).systems) == 2


def with_two_runs():
    return build(runs={"a": {"q0": ["1"]}, "b": {"q0": ["2"]}})


@pytest.mark.parametrize(
    ("misuse", "message"),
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
        (
            lambda: with_two_runs().add_hybrid("h", ["a", "bb"]).compare(),
            "no system bb .* Did you mean b",
        ),
        (lambda: with_two_runs().add_hybrid("h", ["a", "h"]).compare(), "fuses h into itself"),
        (
            lambda: with_two_runs().add_hybrid("h", ["a", "b"], method="weighted").compare(),
            "only an order",
        ),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(SetupError, match=message):
        misuse()
