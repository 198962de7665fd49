"""Studies built in Python, from values that could be taken for something else."""

from pathlib import Path

import pandas as pd
import pytest

from evalcluster import SetupError, Study
from evalcluster.workspace.function_version import function_version
from tests.support.forms import write

A = "one a"  # two results, which do as ids and as texts
B = "two b"
QUERIES = {"q1": "how refund", "q2": "when delivery"}
LABELS = {"provider": "labels", "path": {"q1": {"1": 1}, "q2": {"1": 1}}, "missing": 0}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(**settings):
    usual = {"queries": QUERIES, "judges": {"j": LABELS}, "metrics": ["RR@3"]}
    return Study.build("x", **usual | settings)


def reciprocal_ranks(study):
    return {system.name: system.scores["RR@3"] for system in study.compare().systems}


def test_each_system_reads_a_file_its_own_way():
    write(Path("f.csv"), "qid,doc_id,bm25,dense\nq1,1,9,0.1\nq1,2,1,0.9\n")
    study = build().add_system("a", "f.csv", score="bm25").add_system("b", "f.csv", score="dense")
    assert reciprocal_ranks(study) == {"a": 0.5, "b": 0.25}


def test_naming_one_system_of_a_file_keeps_the_others():
    write(Path("all.csv"), "system,qid,doc_id,score\na,q1,1,1\nb,q1,2,1\nc,q2,1,1\n")
    study = build(runs="all.csv", systems={"a": {"run": "all.csv"}})
    assert reciprocal_ranks(study) == {"a": 0.5, "b": 0, "c": 0.5}


def test_queries_meet_by_text_if_only_some_are_rewritten_or_in_another_case():
    log = [{"query": text, "results": ["1"]} for text in ("money back", "when delivery")]
    write(Path("l.csv"), "query,docid,rating\nHow Refund,1,1\nwhen delivery,1,1\n")
    study = build(judges={"j": LABELS | {"path": "l.csv"}})
    assert reciprocal_ranks(study.add_system("s", log, queries={"q1": "money back"})) == {"s": 1}


@pytest.mark.parametrize(
    "returned",
    [
        pd.Series({10: 3, 1: 2}),
        pd.Series([10, 1], index=[7, 4], name="doc_id"),
        pd.DataFrame({"text": [A, B], "score": [2, 1]}, pd.Index([10, 1], name="doc_id")),
        {"doc_id": [1, 10], "score": [1, 2]},
    ],
)
def test_a_function_keeps_its_ids(returned):
    assert reciprocal_ranks(build().add_system("s", lambda query: returned)) == {"s": 0.5}


def distances():
    study = build(runs={"a": {"q1": {"1": 2.0}}})
    return study.add_system("b", {"q1": {"1": 0.1, "2": 0.5}}, order="lowest")


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: build(queries=pd.Series([A, B], [0, 0])), "index .* repeats 0"),
        (lambda: build(corpus=[A, B]), "{id: text}"),
        (lambda: build(queries=[A, " "]).add_system("s", list), "row 2: the query has no text"),
        (lambda: build(runs={"s": lambda q: pd.Series([3, 2])}), "tolist.* if they are ids"),
        (
            lambda: distances().add_hybrid("h", ["a", "b"], method="weighted", normalise="max"),
            "b has none for query q1",
        ),
        (
            lambda: distances().add_system("log", [{"qid": "q1", "contexts": [A]}]),
            "and log gave texts",
        ),
        (
            lambda: build(
                runs=[{"qid": 1, "doc_ids": [1], "retrieved_ids": [2]}, {"qid": 2, "doc_ids": [1]}]
            ),
            "row 2: has doc_ids, but not what was retrieved",
        ),
        (
            lambda: build(runs={"s": {"q1": ["=cmd()", "1"]}}).export("a.tsv", format="beir"),
            "as formulas",
        ),
    ],
)
def test_a_value_that_would_be_misread_is_refused(act, message):
    with pytest.raises(SetupError, match=message):
        act().compare()


def test_an_edit_to_a_cached_helper_shows():
    def version(result):
        names = {"__name__": "notebook"}
        cached = f"import functools\n@functools.lru_cache\ndef helper(q): return [{result}]\n"
        exec(cached + "def search(q): return helper(q)", names)
        return function_version(names["search"])

    assert version(1) == version(1) != version(2)


def test_a_report_with_no_text_has_no_ids_or_rare_numbers_from_tags():
    queries = [
        {"id": f"q{n}", "text": f"why {n}", "relevant": {"secret.pdf": 2}, "answer": 918273 + n % 3}
        | {"metadata": {"kind": f"howto{n % 2}", f"secret{n}": 1}}
        for n in range(20)
    ]
    labels = LABELS | {"path": {query["id"]: {"1": 1} for query in queries}}
    runs = {name: {query["id"]: [name] for query in queries} for name in "12"}
    build(queries=queries, runs=runs, judges={"j": labels}).report("r.html", text=False)
    page = Path("r.html").read_text()
    assert ("howto" in page, "secret" in page, "91827" in page) == (True, False, False)
