"""Inputs that could be taken for something else: the right value, or an error that says why."""

import json
from pathlib import Path

import pandas as pd
import pytest

from evalcluster import SetupError, Study, score
from evalcluster.inputs.corpus import read_documents
from evalcluster.inputs.queries import read_queries
from evalcluster.inputs.sources import Source
from evalcluster.inputs.survey import survey
from evalcluster.workspace.function_version import function_version
from tests.inputs.test_readers import order
from tests.support.forms import write

QUERIES = {"q1": "how refund", "q2": "when delivery"}
LABELS = {"provider": "labels", "path": {"q1": {"1": 1}, "q2": {"1": 1}}, "missing": 0}
RUN = "q1 Q0 a 1 2 t\nq1 Q0 b 2 1 t\n"
HEADER = "qid Q0 docid rank score run_name\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(**settings):
    usual = {"queries": QUERIES, "judges": {"j": LABELS}, "metrics": ["RR@3"]}
    return Study.build("x", **usual | settings)


def reciprocal_ranks(study):
    return {system.name: system.scores["RR@3"] for system in study.compare().systems}


def tabbed(text):
    return text.replace(" ", "\t")


@pytest.mark.parametrize(
    "run",
    [
        "# qid, Q0, docid, rank, score, tag\n" + RUN,
        "# run, qid, docid, score\n" + RUN,
        "# results; system\n" + RUN,
        "Results\n" + HEADER + RUN,
        "Run by query, document, score\n" + HEADER + RUN,
        tabbed(HEADER + RUN),
        tabbed("#" + HEADER + RUN),
        tabbed(HEADER) + RUN,
        tabbed(HEADER + RUN.replace("t\n", "t more\n") + "# done\n"),
    ],
)
def test_a_trec_file_is_not_a_table_whatever_stands_above_it(run):
    qrels = write(Path("qrels"), "# columns: topic, iteration, docno, relevance\nq1 0 b 1\n")
    (system,) = score(qrels, write(Path("s.run"), run), "RR").systems
    assert (system.name, system.scores) == ("s", {"RR": 0.5})


def test_a_header_that_names_several_systems_parts_them():
    run = write(Path("s.tsv"), tabbed(HEADER + RUN + "q1 Q0 b 1 2 u\n"))
    board = score(write(Path("qrels"), "q1 0 b 1\n"), run, "RR")
    assert {s.name: s.scores["RR"] for s in board.systems} == {"t": 0.5, "u": 1}


@pytest.mark.parametrize(
    "text", ["a\tinput\nb\tmouse\n", "Queries, text, id\nid\ttext\na\tinput\nb\tmouse\n"]
)
def test_queries_keep_their_first_row_and_their_ids(text):
    queries, _ = read_queries(Source(str(write(Path("q.tsv"), text))))
    assert queries.select("id", "text").rows() == [("a", "input"), ("b", "mouse")]


A, B = "one a", "two b"


@pytest.mark.parametrize(
    "fields",
    [
        {"doc_ids": ["x", "y"], "retrieved_ids": [A, B]},
        {"doc_id": "x", "retrieved_doc_ids": [A, B]},
        {"context": ["x y"], "retrieved_chunks": [A, B]},
        {"contexts": ["x y", "y z"], "retrieved_documents": [{"text": A}, {"text": B}]},
        {"result": "An answer.", "source_documents": [A, B]},
        {"doc_ids": [A, B], "contexts": ["x y", "y z"]},
        {"contexts": [[A, 0.9], [B, 0.1]]},
        {"results": [[B, 0.1], [A, 0.9]]},
        {"contexts": [{"text": A}, {"page_content": B}]},
        {"contexts": [{"text": A}, B]},
        {"doc_id": [B, A], "score": [0.1, 0.9]},
        {"hits": [{"id": k, "score": -n, "rerank_score": n} for n, k in enumerate([B, A])]},
    ],
)
def test_what_was_retrieved_is_read(fields):
    assert order(Path("s.jsonl"), [{"query": "why so", **fields}]) == [A, B]


@pytest.mark.parametrize("late", [{"content": B}, [B, 0.5]])
@pytest.mark.parametrize("usual", [A, {"text": A}])
def test_a_list_may_change_its_form_far_down(usual, late):
    log = [{"query": f"why {n}", "contexts": [usual if n < 60 else late]} for n in range(61)]
    assert sorted(order(Path("s.jsonl"), log)) == [A] * 60 + [B]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("qid,docid,docno,score\nq,0,1,2\nq,4,5,1\n", ["1", "5"]),
        ("qid,doc_ids\nq,[ 1 20  3]\n", ["1", "20", "3"]),
        (f"query,passage\nwhy,{A}\nwhy,{B}\nhow,{A}\nwhy,c d\n", [A, B, A]),
        (f"query,rank,passage\nwhy,1,{A}\nwhy,2,{B}\nwhy,1,c d\nwhy,2,e f\nwhy,3,g h\n", [A, B]),
    ],
)
def test_tables(text, expected):
    assert order(Path("s.csv"), text) == expected


@pytest.mark.parametrize(
    ("rows", "hints"),
    [
        ([{"contexts": ["x y"], "passages": [A]}], {"text": "passages"}),
        ([{"doc_ids": ["x"], "results": [A]}], {"doc_id": "results"}),
        ([{"doc_ids": [A], "contexts": ["x y", "y z"]}], {"doc_id": "doc_ids"}),
        ([{"doc_id": A, "score": 1, "rerank_score": 2}], {"score": "score"}),
        ([{"system": "You are ACME's bot", "contexts": [A]}], {"system": ""}),
        ([{"context": f"{A}|{B}", "score": 1}], {"between": "|"}),
        ([{"context": f"{A}|{B}"}] * 2, {"between": "|"}),
    ],
)
def test_doubt_names_its_setting(rows, hints):
    log = [{"query": "why so", **row} for row in rows]
    with pytest.raises(SetupError, match=f"{min(hints)} = "):
        order(Path("s.jsonl"), log)
    assert order(Path("s.jsonl"), log, **hints)[0] == A


@pytest.mark.parametrize(("score", "note"), [("", "listed twice"), (",score", "lie apart")])
def test_a_query_that_comes_again_further_down_is_noted(score, note):
    rows = (f"why,{A}", f"why,{B}", f"how,{A}", "why,c d")
    text = f"query,passage{score}\n" + "".join(f"{row}{score and ',1'}\n" for row in rows)
    study = Study.build("x", runs=write(Path("s.csv"), text), judges={"j": {"provider": "local"}})
    assert any(note in str(said) for said in study._open().pool.notes)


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
    "found",
    [
        pd.Series({10: 3, 1: 2}),
        pd.Series([10, 1], index=[7, 4], name="doc_id"),
        pd.DataFrame({"text": [A, B], "score": [2, 1]}, pd.Index([10, 1], name="doc_id")),
        {"doc_id": [1, 10], "score": [1, 2]},
    ],
)
def test_a_function_keeps_its_ids(found):
    assert reciprocal_ranks(build().add_system("s", lambda query: found)) == {"s": 0.5}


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
def test_refusals(act, message):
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


def test_init_takes_no_answers_for_a_run_and_says_what_it_left_out(tmp_path):
    write(Path("queries.jsonl"), [{"query_id": "q1", "query": "why so", "doc_ids": ["1"]}])
    write(Path("testset.jsonl"), [{"question": "why so", "contexts": [A]}])
    write(Path("gold.json"), json.dumps({"q1": {"1": 1}}))
    write(Path("bm25.json"), json.dumps({"q1": {"1": 3.2}}))
    write(Path("b.csv"), "question,contexts\n배송,이틀\n".encode("cp949"))
    found = survey(tmp_path)
    assert (found.runs, found.labels) == (["bm25.json"], ["gold.json"])
    assert found.queries == ["queries.jsonl", "testset.jsonl"]
    assert any("not understood: b.csv" in note for note in Study.init(tmp_path).notes)


def test_a_shard_may_be_named_like_a_file_about_the_corpus(tmp_path):
    for name in ("state-laws", "license-terms"):
        write(Path(f"c/{name}.jsonl"), [{"id": name, "text": A}])
    write(Path("c/state.json"), json.dumps({"split": None}))
    assert (
        read_documents([Source(str(tmp_path / "c"))], {"state-laws", "license-terms"}).height == 2
    )
